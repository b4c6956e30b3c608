"""Kernels that find pushing routes. Places and contents are those of `board.Board`.

A direction is a place in `MOVES`. Work is counted in cells that a search takes from its queue.
"""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.worlds.classic.board import EMPTY, HOLE, OBSTACLE, TILE

Cells = NDArray[np.uint8]
Numbers = NDArray[np.int64]

FAR = 2**30


class _Floor(NamedTuple):
    """The board, the change of place in each direction, and a breadth-first search's space."""

    cells: Cells
    steps: tuple[int, int, int, int]
    walks: Numbers
    queue: Numbers


class _PushTree(NamedTuple):
    """An A* search: its heuristic for each place, and each state's cost and parent."""

    pushes: Numbers
    costs: Numbers
    parents: Numbers


@kernel()
def estimate_cost(cells: Cells, width: int, agent: int, hole: int, needs: int) -> tuple[int, int]:
    """Two estimates of the cost of filling a hole, in city-block distances; FAR without the tiles.

    The first is the likely-value deliberator's: the sum of the distances of the `needs` closest
    tiles. The second guesses the moves: by way of the handiest tile to the hole, and from there
    to each other tile and back.
    """
    tiles_at = np.zeros(2 * width, np.int64)
    first_trip, first_distance = FAR, 0
    for y in range(width):
        for x in range(width):
            if cells[y * width + x] == TILE:
                distance = abs(x - hole % width) + abs(y - hole // width)
                tiles_at[distance] += 1
                trip = abs(x - agent % width) + abs(y - agent // width) + distance
                if trip < first_trip:
                    first_trip, first_distance = trip, distance
    closest = 0
    for distance in range(2 * width):
        taken = min(tiles_at[distance], needs)
        closest, needs = closest + taken * distance, needs - taken
        if needs == 0:
            others = closest - min(first_distance, distance)
            return closest, first_trip + 2 * others
    return FAR, FAR


@kernel()
def fetch_tile(cells: Cells, width: int, agent: int, hole: int, limit: int) -> tuple[Numbers, int]:
    """The directions of a shortest route that pushes one tile into the hole, and the work done.

    No other tile moves. Tiles are tried in the order of a lower bound on their routes, until none
    can beat the best. Once the work reaches `limit`, the best so far is returned, or no moves.
    """
    steps = (1, width, -1, -width)
    walks = np.full(cells.size, FAR)
    floor = _Floor(cells, steps, walks, np.empty(cells.size, np.int64))
    pushes, work = _fewest_pushes(floor, hole)
    work += _breadth_first(floor, agent, -1, FAR)

    first_pushes = [(FAR, 0, 0, 0)]
    for tile in range(cells.size):
        if cells[tile] == TILE:
            for direction in range(4):
                walk, rest = walks[tile - steps[direction]], pushes[tile + steps[direction]]
                if walk < FAR and rest < FAR and cells[tile + steps[direction]] < TILE:
                    first_pushes.append((walk + 1 + rest, tile, direction, walk + 1))
    heapq.heapify(first_pushes)
    walks[:] = FAR

    tree = _PushTree(pushes, np.full(4 * cells.size, FAR), np.empty(4 * cells.size, np.int64))
    best, best_pushes = FAR, np.empty(0, np.int64)
    while first_pushes[0][0] < best and work < limit:
        _, tile, direction, cost = heapq.heappop(first_pushes)
        first = 4 * (tile + steps[direction]) + direction
        cells[tile] = EMPTY
        cost, last, done = _push_route(floor, tree, first, cost, best, limit - work)
        cells[tile] = TILE
        work += done
        if cost < best:
            best, best_pushes = cost, _trace_back(tree.parents, last)
    if best == FAR:
        return best_pushes, work
    return _directions(floor, agent, best_pushes, best), work


@kernel()
def _fewest_pushes(floor: _Floor, hole: int) -> tuple[Numbers, int]:
    """For each place, the pushes that take a tile from there to the hole on a board without tiles.

    It bounds the moves from below, and is FAR wherever a tile is stuck for good.
    """
    cells, steps, _, queue = floor
    pushes = np.full(cells.size, FAR)
    pushes[hole], queue[0] = 0, hole
    head, tail = 0, 1
    while head < tail:
        place = queue[head]
        head += 1
        for step in steps:
            source = place - step
            if pushes[source] < FAR or cells[source] == OBSTACLE or cells[source] == HOLE:
                continue
            if cells[source - step] != OBSTACLE:
                pushes[source], queue[tail] = pushes[place] + 1, source
                tail += 1
    return pushes, head


@kernel()
def _breadth_first(floor: _Floor, start: int, tile: int, reach: int) -> int:
    """Write walking distances into `walks`, which was all FAR; returns how many, from `queue`.

    It stops at distance `reach`, or once it has met every open side of the tile (-1 for none).
    """
    cells, steps, walks, queue = floor
    sides = FAR
    if tile >= 0:
        sides = 0
        for step in steps:
            sides += cells[tile + step] < TILE and tile + step != start
    walks[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail and sides > 0 and walks[queue[head]] < reach:
        place = queue[head]
        head += 1
        for step in steps:
            near = place + step
            if cells[near] < TILE and walks[near] == FAR:
                walks[near], queue[tail] = walks[place] + 1, near
                tail += 1
                sides -= abs(near - tile) == steps[0] or abs(near - tile) == steps[1]
    return tail


@kernel()
def _push_route(
    floor: _Floor, tree: _PushTree, first: int, first_cost: int, best: int, limit: int
) -> tuple[int, int, int]:
    """A* from a tile's first push, for a route shorter than `best`: its moves, last state and work.

    State 4·place + direction has the tile just pushed that way onto that place, so that
        cost(4·(place + step) + turn) = min cost(4·place + direction) + walk + 1,
    where walk leads round the tile from where the push left the agent. `costs` is left all FAR.
    """
    (cells, steps, walks, queue), (pushes, costs, parents) = floor, tree
    costs[first], parents[first] = first_cost, -1
    met, frontier = [first], [(first_cost + pushes[first // 4], pushes[first // 4], first)]
    found, last, work = FAR, -1, 0
    while frontier and work < limit:
        bound, rest, state = heapq.heappop(frontier)
        tile, cost = state // 4, costs[state]
        if bound > cost + rest:
            continue
        if rest == 0:
            found, last = cost, state
            break
        cells[tile] = TILE
        visited = _breadth_first(floor, tile - steps[state % 4], tile, best - bound)
        cells[tile] = EMPTY
        for turn in range(4):
            ahead, total = tile + steps[turn], cost + walks[tile - steps[turn]] + 1
            following = 4 * ahead + turn
            if cells[ahead] < TILE and total + pushes[ahead] < best and total < costs[following]:
                costs[following], parents[following] = total, state
                met.append(following)
                heapq.heappush(frontier, (total + pushes[ahead], pushes[ahead], following))
        for number in range(visited):
            walks[queue[number]] = FAR
        work += visited
    for state in met:
        costs[state] = FAR
    return found, last, work


@kernel()
def _trace_back(parents: Numbers, last: int) -> Numbers:
    """The states that lead to `last`, from the first."""
    count, state = 0, last
    while state >= 0:
        count, state = count + 1, parents[state]
    states = np.empty(count, np.int64)
    for number in range(count - 1, -1, -1):
        states[number], last = last, parents[last]
    return states


@kernel()
def _directions(floor: _Floor, agent: int, states: Numbers, length: int) -> Numbers:
    """The directions that make these pushes, with the walk before each one."""
    cells, steps, walks, queue = floor
    directions, count = np.empty(length, np.int64), 0
    tile = origin = states[0] // 4 - steps[states[0] % 4]
    for state in states:
        cells[tile] = TILE
        stand = tile - steps[state % 4]
        visited = 0
        if agent != stand:
            # After the first push the agent is beside the tile, so the search may stop there.
            visited = _breadth_first(floor, stand, tile if count else -1, length)
        while agent != stand:
            direction = 0
            while walks[agent + steps[direction]] != walks[agent] - 1:
                direction += 1
            directions[count], agent, count = direction, agent + steps[direction], count + 1
        for number in range(visited):
            walks[queue[number]] = FAR
        cells[tile] = EMPTY
        directions[count], agent, tile, count = state % 4, tile, state // 4, count + 1
    cells[origin] = TILE
    return directions
