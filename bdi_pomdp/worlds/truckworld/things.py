"""Objects, what holds them, and the kinds that come with the world."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from bdi_pomdp.common.errors import InputError, unknown

if TYPE_CHECKING:
    from bdi_pomdp.worlds.truckworld.truck import Truck
    from bdi_pomdp.worlds.truckworld.world import Truckworld

# A wheel: each colour is close to the two beside it.
COLOURS = ("red", "orange", "yellow", "green", "blue", "purple")
DRUM_LITRES, EMPTY_DRUM_KG, KG_PER_LITRE = 50, 10, 0.8


@dataclass(eq=False)
class Holder:
    """The ground of a place, a part of a truck, or the inside of a thing."""

    owner: "str | Truck | Thing | None" = field(repr=False)
    capacity: float = math.inf
    things: list["Thing"] = field(default_factory=list)

    @property
    def has_room(self) -> bool:
        return len(self.things) < self.capacity

    def take(self, thing: "Thing") -> None:
        """Every move is made here, so that a thing is always in exactly one holder."""
        thing.holder.things.remove(thing)
        self.things.append(thing)
        thing.holder = self


class Thing:
    """An object. A subclass is a new kind, which overrides attributes and hooks as it needs.

    Its `kind` is the class's name in lower-case words, unless the class sets one.

    Args:
        traits: values for this one object, in place of the class's attributes.

    Example:
        >>> class WaterButt(Thing):
        ...     weight = 20
        ...     def soak(self, world):
        ...         self.weight += 50
        >>> WaterButt.kind, WaterButt(colour="blue").colour
        ('water butt', 'blue')
    """

    kind: ClassVar[str] = "thing"
    colour: str = "green"
    weight: float = 10
    """Kilograms, without what is in it."""
    minutes: float = 1
    """How long it takes to use."""
    capacity: int = 0
    """How many things fit in it."""
    closed: bool = False
    fragile: bool = True
    broken: bool = False
    wet: bool = False

    def __init_subclass__(cls) -> None:
        if "kind" not in vars(cls):
            cls.kind = re.sub("(?<=[a-z])(?=[A-Z])", " ", cls.__name__).lower()

    def __init__(self, **traits: object) -> None:
        for trait, value in traits.items():
            if not hasattr(self, trait):
                raise InputError(
                    unknown(f"attribute of a {self.kind}", trait, traits_of(type(self)))
                )
            setattr(self, trait, value)
        self.name = self.kind
        self.holder, self.inside = Holder(None, things=[self]), Holder(self, self.capacity)

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def appear(self, world: "Truckworld") -> None:
        """It has come into the world."""

    def soak(self, world: "Truckworld") -> None:
        """A storm has made it wet."""

    def use(self, truck: "Truck", world: "Truckworld", target: object) -> bool | None:
        """A truck uses it. False says that this failed, which ends the truck's plan."""
        return False


def traits_of(kind: type[Thing]) -> list[str]:
    """The attributes that a map may set."""
    names = (name for name in dir(kind) if name != "kind" and not name.startswith("_"))
    return [name for name in names if isinstance(getattr(kind, name), str | int | float)]


def uncovered(things: Iterable[Thing]) -> Iterator[Thing]:
    """The things, and all that is in those that are open."""
    for thing in things:
        yield thing
        if thing.inside.things and not thing.closed:
            yield from uncovered(thing.inside.things)


def gross_weight(thing: Thing) -> float:
    fuel = thing.litres * KG_PER_LITRE if isinstance(thing, Drum) else 0
    return thing.weight + fuel + sum(map(gross_weight, thing.inside.things))


class Crate(Thing):
    colour, weight = "yellow", 40


class Chains(Thing):
    """They work once they are put on the tyres."""

    colour, weight, fragile = "blue", 25, False


class Drum(Thing):
    colour, weight, minutes = "red", EMPTY_DRUM_KG, 5
    litres: float = DRUM_LITRES

    def use(self, truck: "Truck", world: "Truckworld", target: object) -> bool:
        if not truck.holds(self):
            return False
        poured = min(self.litres, world.settings.tank - truck.fuel)
        self.litres -= poured
        truck.fuel = min(truck.fuel + poured, world.settings.tank)
        return True


class Machine(Thing):
    """A vending machine. It takes a coin, and hands its product to the arm that is the target."""

    colour, weight, fragile = "purple", 400, False
    sells: str = "drum"

    def use(self, truck: "Truck", world: "Truckworld", target: object) -> bool:
        arm = truck.arms.get(str(target))
        if arm is None or not arm.has_room or truck.money < 1:
            return False
        truck.money -= 1
        world.add(world.catalogue[self.sells](), arm)
        return True


class Bomb(Thing):
    """It goes off when its fuse has burnt, if it is lit, or when its box is opened."""

    colour, weight, fragile = "orange", 5, False
    lit: bool = True
    fuse: float = 30

    def appear(self, world: "Truckworld") -> None:
        if self.lit:
            world.after(self.fuse / world.settings.dynamism, partial(self.go_off, world))

    def go_off(self, world: "Truckworld") -> None:
        if not (self.wet or self.broken):
            for thing in world.things_near(self):
                thing.broken |= thing.fragile
        world.remove(self)


class Box(Thing):
    """While it is closed, it keeps rain, blasts, cameras and arms from what is in it."""

    capacity, closed, fragile = 4, True, False

    def use(self, truck: "Truck", world: "Truckworld", target: object) -> bool:
        if target not in ("open", "close"):
            return False
        opened, self.closed = self.closed and target == "open", target == "close"
        for thing in list(self.inside.things):
            if opened and isinstance(thing, Bomb):
                thing.go_off(world)
        return True


KINDS: tuple[type[Thing], ...] = Crate, Chains, Drum, Machine, Bomb, Box
