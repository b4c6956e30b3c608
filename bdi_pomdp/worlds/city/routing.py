"""The two searches of a deliberation: quickest routes, and the best order of stops."""

import heapq

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.kernels import kernel

Numbers = NDArray[np.int32]
Times = NDArray[np.float64]


@kernel()
def quickest_routes(
    first: Numbers, end: Numbers, seconds: Times, sources: Numbers, targets: Numbers
) -> tuple[Times, Numbers]:
    """Dijkstra's search from each source, as far as the last target.

        time(v) = min over roads u → v of time(u) + seconds(road)

    Returns times[source][target], infinite where there is no route, and
    last_road[source][junction], which holds along the route to every target that has one.
    """
    junctions = len(first) - 1
    times = np.empty((len(sources), len(targets)))
    last_road = np.empty((len(sources), junctions), np.int32)
    time = np.empty(junctions)
    wanted = np.zeros(junctions, np.int32)
    for target in targets:
        wanted[target] += 1
    for row, source in enumerate(sources):
        time[:] = np.inf
        time[source] = 0
        frontier, left = [(0.0, source)], len(targets)
        while frontier and left:
            reached, junction = heapq.heappop(frontier)
            if reached > time[junction]:
                continue
            left -= wanted[junction]
            for road in range(first[junction], first[junction + 1]):
                arrival = reached + seconds[road]
                if arrival < time[end[road]]:
                    time[end[road]], last_road[row, end[road]] = arrival, road
                    heapq.heappush(frontier, (arrival, end[road]))
        for column, target in enumerate(targets):
            times[row, column] = time[target]
    return times, last_road


@kernel()
def best_order(
    times: Times, due: Times, aboard: NDArray[np.bool_], seats: int, stop_seconds: float
) -> list[int]:
    """The order of stops that finishes the most jobs on time, and among those the soonest.

    Stop 2j picks job j up, stop 2j + 1 drops it off, and the last row of `times` is the car.
    `due` is the latest arrival at each stop. A state's base-3 digits say of each job whether it
    is waiting, aboard or done. Nobody gains by waiting, so the earliest departure is the best:

        leaves(state + stop, stop) = min over last of leaves(state, last) + times[last][stop]
                                     + stop_seconds,   where the arrival is by due[stop]
    """
    jobs, car = len(aboard), 2 * len(aboard)
    digit = np.ones(jobs + 1, np.int64)
    start = 0
    for job in range(jobs):
        digit[job + 1] = 3 * digit[job]
        start += digit[job] * aboard[job]
    leaves = np.full((digit[jobs], car + 1), np.inf)
    came_from = np.empty((digit[jobs], car + 1), np.int8)
    status = np.empty(jobs, np.int64)
    leaves[start, car] = 0
    best, best_state, best_last = (0, 0.0), start, car
    for state in range(start, digit[jobs]):
        for last in range(car + 1):
            if leaves[state, last] == np.inf:
                continue
            load = done = 0
            for job in range(jobs):
                status[job] = state // digit[job] % 3
                load += status[job] == 1
                done += status[job] == 2
            if (-done, leaves[state, last]) < best:
                best, best_state, best_last = (-done, leaves[state, last]), state, last
            for job in range(jobs):
                if status[job] == 1 or (status[job] == 0 and load < seats):
                    stop, following = 2 * job + status[job], state + digit[job]
                    arrival = leaves[state, last] + times[last, stop]
                    if arrival <= due[stop] and arrival + stop_seconds < leaves[following, stop]:
                        leaves[following, stop] = arrival + stop_seconds
                        came_from[following, stop] = last
    order = []
    while best_last != car:
        order.append(best_last)
        previous = came_from[best_state, best_last]
        best_state, best_last = best_state - digit[best_last // 2], previous
    return order[::-1]
