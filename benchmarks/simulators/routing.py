"""Routes for several vehicles that share cells, for the railway and the warehouse.

A vehicle moves from node to node, and `cells[node]` is the cell that it then takes up, or −1 for
none. A schedule holds `schedule[vehicle, step]`, a node. It is carried out by keeping the order
of the visits to each cell, and not their times, so that a delay never ends in a deadlock: the
minimal communication policies of Ma, Kumar and Koenig (2017).
"""

import numba
import numpy as np


@numba.njit(cache=True)
def advance(schedule, cells, places, halts):
    """Each vehicle's place in the schedule a step later. Those with a halt stay."""
    vehicles, horizon = schedule.shape
    after = places.copy()
    for vehicle in range(vehicles):
        row, place = schedule[vehicle], places[vehicle]
        while place < horizon and row[place] == row[places[vehicle]]:
            place += 1
        if halts[vehicle] > 0 or place == horizon:
            continue
        cell, clear = cells[row[place]], True
        for other in range(vehicles):
            if other != vehicle and cell >= 0:
                for step in range(places[other], place):
                    clear &= cells[schedule[other, step]] != cell
        if clear:
            after[vehicle] = place
    return after


@numba.njit(cache=True)
def retimed(schedule, cells, places, halts):
    """The schedule from now on, as it will run if no more goes wrong."""
    result = np.empty_like(schedule)
    for step in range(schedule.shape[1]):
        for vehicle in range(len(places)):
            result[vehicle, step] = schedule[vehicle, places[vehicle]]
        places = advance(schedule, cells, places, halts - step)
    return result


@numba.njit(cache=True)
def reroute(schedule, cells, vehicle, start, halt, successors, ends):
    """Give a vehicle its fastest route round the others, to an end where it can stay.

    The search is breadth-first in space and time. It returns whether there is such a route, and
    leaves the schedule as it was if not.
    """
    vehicles, horizon = schedule.shape
    # The last column stands for "no cell". A step's gap is kept before and after each visit.
    taken = np.zeros((horizon + 1, cells.max() + 2), np.bool_)
    for other in range(vehicles):
        for step in range(horizon):
            cell = cells[schedule[other, step]]
            if other != vehicle and cell >= 0:
                taken[max(step - 1, 0) : step + 2, cell] = True
    parents = np.full((horizon, len(cells)), -1, np.int16)
    parents[0, start] = start
    for step in range(1, horizon):
        for node in np.flatnonzero(parents[step - 1] >= 0):
            if not taken[step, cells[node]]:
                parents[step, node] = node
            for way in range(successors.shape[1] if step > halt else 0):
                new = successors[node, way]
                if new >= 0 and parents[step, new] < 0 and not taken[step, cells[new]]:
                    parents[step, new] = node
        for end in np.flatnonzero(ends & (parents[step] >= 0)):
            if not taken[step:, cells[end]].any():
                schedule[vehicle, step:] = end
                for back in range(step, 0, -1):
                    schedule[vehicle, back - 1] = parents[back, schedule[vehicle, back]]
                return True
    return False


@numba.njit(cache=True)
def lags(schedule, places, halts, age):
    """How many steps late each vehicle will make its next move; 0 if it has none to make."""
    result = np.zeros(len(places), np.int64)
    for vehicle, row in enumerate(schedule):
        for place in range(places[vehicle], len(row)):
            if row[place] != row[places[vehicle]]:
                result[vehicle] = max(age + halts[vehicle] + 1 - place, 0)
                break
    return result
