"""Which bulldozer cuts which cells of a line, and when each should be done."""

import heapq
import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from bdi_pomdp.worlds.phoenix.beliefs import REFUELLING, Orders
from bdi_pomdp.worlds.phoenix.driving import Driving


class Hand(NamedTuple):
    """A bulldozer in a timetable: when it is next free, where, and with how much fuel."""

    free: float
    cell: int
    fuel: float


Hands = Mapping[str, Hand]
# For each cell of line, its bulldozer as it is when the cell is cut.
Timetable = list[tuple[str, Hand]]


class Scheduler:
    """It reckons in straight lines, but for the drive to the fire."""

    def __init__(self, driving: Driving, tank: float) -> None:
        self._driving, self._terrain, self._tank = driving, driving.terrain, tank
        self._detours: dict[tuple[int, ...], float] = {}

    def soonest(self, hands: Hands, front: Sequence[int]) -> float:
        return min((time for time, _, _ in self._arrivals(front, hands)), default=math.inf)

    def muster(self, front: Sequence[int], hands: Hands, size: int, until: float) -> Hands:
        """Those who can be there soonest: at least one, and no others who would be too late."""
        chosen = heapq.nsmallest(size, self._arrivals(front, hands))
        timely = [each for each in chosen if each[0] < until] or chosen[:1]
        return {name: self._delayed(hands[name], cell) for _, name, cell in timely}

    def share(self, line: Iterable[int], crew: Hands) -> Timetable:
        """Each heads for its nearest cell that is not taken, and the first to arrive takes it."""
        terrain, timetable = self._terrain, []
        left = {cell: complex(*terrain.place(cell)) for cell in line}

        def bid(name: str, hand: Hand) -> tuple[float, str, int, Hand]:
            here = complex(*terrain.place(hand.cell))
            _, cell = min([(abs(there - here), cell) for cell, there in left.items()])
            return hand.free + self._driving.rough_time(hand.cell, cell), name, cell, hand

        bids = sorted(bid(name, hand) for name, hand in crew.items()) if left else []
        while left:
            _, name, cell, hand = heapq.heappop(bids)
            if left.pop(cell, None) is not None:
                timetable.append((name, hand := self._after(hand, cell)))
            if left:
                heapq.heappush(bids, bid(name, hand))
        return timetable

    def follow(self, orders: Mapping[str, Orders], hands: Hands, done: Container[int]) -> Timetable:
        """The timetable of what is left of standing orders."""
        timetable = []
        for name, cells in orders.items():
            if left := [cell for cell in cells if cell not in done]:
                hand = self._delayed(hands[name], left[0])
                timetable += [(name, hand := self._after(hand, cell)) for cell in left]
        return timetable

    def _after(self, hand: Hand, cell: int) -> Hand:
        work = self._driving.rough_time(hand.cell, cell) + self._terrain.cut[cell]
        if hand.fuel - work >= self._driving.reserve(cell):
            return Hand(hand.free + work, cell, hand.fuel - work)
        trip = self._driving.to_station(cell)
        return Hand(hand.free + work + 2 * trip + REFUELLING, cell, self._tank - trip)

    def _arrivals(self, front: Sequence[int], hands: Hands) -> Iterator[tuple[float, str, int]]:
        terrain, marks = self._terrain, front[:: 1 + len(front) // 8]
        for name, hand in hands.items():
            if terrain.region[hand.cell] == terrain.region[front[0]]:
                drive, cell = min(
                    (self._driving.rough_time(hand.cell, cell), cell) for cell in marks
                )
                yield hand.free + drive, name, cell

    def _delayed(self, hand: Hand, goal: int) -> Hand:
        """Later by what forest and rivers add to the straight line.

        Trips share a route if their ends are close, as measured by their length.
        """
        terrain, straight = self._terrain, self._driving.rough_time(hand.cell, goal)
        size = 4 * 2 ** int(math.log2(1 + straight / 4))
        key = size, *terrain.block(hand.cell, size), *terrain.block(goal, size)
        if key not in self._detours:
            route = self._driving.route(hand.cell, goal)
            self._detours[key] = route.cost - straight if route else 0
        return hand._replace(free=hand.free + max(self._detours[key], 0))
