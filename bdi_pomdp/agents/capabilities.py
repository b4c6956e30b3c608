"""What a world may offer beyond `World`. Each capability is a protocol, checked here alone.

Worlds are duck-typed, and may forward attributes to one that they wrap, so the checks look for a
member and never for a base class.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

from numpy.typing import NDArray

from bdi_pomdp.agents.protocols import Beliefs, Intention, SharedWorld, StrategyLike
from bdi_pomdp.agents.strategies import GENERAL_RULES, Rules

if TYPE_CHECKING:
    from bdi_pomdp.agents.learned import Explorer, Trace
    from bdi_pomdp.reports.scene import Scene
    from bdi_pomdp.worlds.meta_model import MetaModel

FeatureValue = bool | int | float | str | None
Features = Callable[[Beliefs, Intention], Mapping[str, FeatureValue]]
# Each measure, with one entry a trial.
Measures = dict[str, NDArray[Any]]


class Learnable(Protocol):
    """`learn` works in it. It may also have `edges` and `candidates`."""

    def features(self, beliefs: Beliefs, intention: Intention) -> Mapping[str, FeatureValue]:
        """What a table may decide on. It must not read the world's state."""


class Compilable(Protocol):
    """`compile` works for it, and `explain` and `compare` know its models."""

    meta_models: Sequence["MetaModel"]
    """A class attribute. The first is the default."""


class Watchable(Protocol):
    """`watch` draws it."""

    def scene(self) -> "Scene": ...


class Accelerated(Protocol):
    """It has a compiled engine that releases the GIL. None means that it lacks the strategy."""

    def run_compiled(self, strategy: StrategyLike, seeds: Sequence[int]) -> Measures | None: ...

    def explore_compiled(
        self, explorer: "Explorer", seeds: Sequence[int], cap: int, record: bool
    ) -> "Trace | None": ...


def is_shared(world: object) -> TypeGuard[SharedWorld]:
    """It goes by the methods, since a world may have its `members` only after `reset`."""
    has_methods = hasattr(world, "begin") and hasattr(world, "advance")
    return has_methods and (hasattr(world, "members") or not hasattr(world, "act"))


def is_learnable(world: object) -> TypeGuard[Learnable]:
    return hasattr(world, "features")


def is_compilable(world: object) -> TypeGuard[Compilable]:
    return bool(getattr(world, "meta_models", ()))


def is_watchable(world: object) -> TypeGuard[Watchable]:
    return hasattr(world, "scene")


def is_accelerated(world: object) -> TypeGuard[Accelerated]:
    return hasattr(world, "run_compiled")


# The optional members, each with what stands in for it.


def rules_of(world: object) -> Rules:
    """The general rules and the world's own."""
    return {**GENERAL_RULES, **getattr(world, "rules", dict)()}


def candidates_of(world: object) -> Mapping[str, Sequence[float]]:
    """The values of K that are worth trying in each rule."""
    return getattr(world, "candidates", {})


def edges_of(world: object) -> Mapping[str, Sequence[float]]:
    """Where the bins of each numeric feature meet."""
    return getattr(world, "edges", {})


def measures_of(world: object) -> Mapping[str, float]:
    return getattr(world, "measures", dict)()


def was_truncated(world: object) -> bool | None:
    """Whether a limit, and not a goal, ended the trial. None if the world does not say."""
    return getattr(world, "truncated", None)


def is_active_of(world: SharedWorld) -> Callable[[Hashable], bool]:
    """Whether a member still takes part."""
    return getattr(world, "is_active", lambda member: True)


def begin_look_of(world: SharedWorld) -> Callable[[Hashable], float]:
    """How long a member's look takes."""
    return getattr(world, "begin_look", lambda member: 0)


def why_unrepeatable(world: object) -> str | None:
    """An adapter's account of which part keeps a seed from repeating."""
    return getattr(world, "_why_unrepeatable", lambda: None)()


def settings_of(world: object) -> dict[str, object]:
    """The validated settings that a built world keeps, as plain values."""
    return getattr(getattr(world, "settings", None), "model_dump", dict)()


def fingerprint_of(world: object) -> Mapping[str, str]:
    """Digests of what its settings only point to, such as a map."""
    return getattr(world, "fingerprint", dict)()
