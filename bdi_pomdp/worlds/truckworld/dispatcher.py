"""The task: orders are announced to every truck, and closed when delivered or overdue."""

import random
from functools import partial
from typing import TYPE_CHECKING

from bdi_pomdp.worlds.truckworld.events import Closed, Order, orders
from bdi_pomdp.worlds.truckworld.things import Bomb, Box, Crate, Thing
from bdi_pomdp.worlds.truckworld.truck import Message

if TYPE_CHECKING:
    from bdi_pomdp.worlds.truckworld.world import Truckworld


class Dispatcher:
    def __init__(self, world: "Truckworld", dice: random.Random) -> None:
        self._world = world
        self.open: dict[str, Order] = {}
        self._overdue: set[str] = set()
        # `total` counts all of the trial's orders, so that being stranded early costs the rest.
        self.delivered = self.total = 0
        for order, box in orders(world.map, world.settings, dice):
            self.total += 1
            world.after(order.offered, partial(self._offer, order, box))

    def receive(self, thing: Thing, place: str) -> None:
        """A thing has been set down. A crate that is delivered, or too late, is taken away."""
        order = self.open.get(thing.name)
        if order and order.destination == place and not thing.broken:
            self.delivered += 1
            self._close(order)
            self._world.remove(thing)
        elif thing.name in self._overdue:
            self._world.remove(thing)

    def _offer(self, order: Order, box: int | None) -> None:
        world = self._world
        if box is None:
            boxes, crate = [], world.add(Crate(), order.origin)
        else:
            boxes = [world.add(Box(), order.origin) for _ in range(2)]
            crate = world.add(Crate(), boxes[box].inside)
            world.add(Bomb(lit=False), boxes[1 - box].inside)
        order = order._replace(crate=crate.name, boxes=tuple(each.name for each in boxes))
        self.open[crate.name] = order
        self._announce(order)
        world.after(order.deadline - world.time, partial(self._expire, order, [crate, *boxes]))

    def _expire(self, order: Order, things: list[Thing]) -> None:
        """The sender takes back the crate and the boxes, if they lie on the ground."""
        if order.crate in self.open:
            self._overdue.add(order.crate)
            self._close(order)
        for thing in things:
            if isinstance(thing.holder.owner, str):
                self._world.remove(thing)

    def _close(self, order: Order) -> None:
        del self.open[order.crate]
        self._announce(Closed(order.crate))

    def _announce(self, content: Order | Closed) -> None:
        for truck in self._world.trucks.values():
            truck.messages.append(Message("dispatcher", "pager", content))
