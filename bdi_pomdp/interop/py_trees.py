"""Re-plan in a py_trees behaviour tree when a trigger says so. See docs/how-to/py-trees.md."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from bdi_pomdp.common.errors import InputError, missing_extra
from bdi_pomdp.interop.trigger import Trigger, require_trigger
from bdi_pomdp.policies.base import HAS_PLAN

try:
    from py_trees.behaviour import Behaviour
    from py_trees.common import Access, Status
    from py_trees.decorators import Decorator
except ImportError as error:
    raise missing_extra("py_trees", "py-trees") from error

__all__ = ["Replan", "ShouldReplan"]

_Reader = Callable[[], Mapping[str, object]]
_Features = Sequence[str] | Mapping[str, str] | _Reader


class ShouldReplan(Behaviour):
    """A condition: SUCCESS when it is time to plan, and otherwise FAILURE. Each tick is a step.

    Args:
        name: the behaviour's name.
        trigger: a `bp.Trigger`, which no other behaviour uses.
        features: blackboard keys, or a dict from each feature's name to its key, or a function
            that returns the features.

    Example:
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.py_trees import ShouldReplan
        >>> condition = ShouldReplan("Time to plan?", bp.Trigger(interval=2), [])
        >>> [condition.tick_once() or condition.status.name for tick in range(3)]
        ['SUCCESS', 'FAILURE', 'SUCCESS']
    """

    def __init__(self, name: str, trigger: Trigger, features: _Features) -> None:
        require_trigger(trigger)
        super().__init__(name)
        self._trigger, self._read = trigger, _reader(self, features)

    def update(self) -> Status:
        deliberate = self._trigger.reconsider(self._read())
        self._trigger.add(duration=1)
        return Status.SUCCESS if deliberate else Status.FAILURE


class Replan(Decorator):
    """Ticks its planning child only when it is time to plan, and then has the child's status.

    While the plan is kept, it is SUCCESS. A RUNNING child is ticked to its end, with no new
    decision. If the child fails or is interrupted, there is no plan, and the next tick plans again.

    Args:
        name: the behaviour's name.
        child: the behaviour that plans.
        trigger: a `bp.Trigger`, which no other behaviour uses.
        features: as for `ShouldReplan`.

    Example:
        >>> import py_trees
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.py_trees import Replan
        >>> planner = py_trees.behaviours.Success("Plan")
        >>> node = Replan("When it pays", planner, bp.Trigger(interval=2), [])
        >>> [node.tick_once() or node.feedback_message for tick in range(3)]
        ['planning', 'keeping the plan', 'planning']
    """

    def __init__(self, name: str, child: Behaviour, trigger: Trigger, features: _Features) -> None:
        require_trigger(trigger)
        super().__init__(name, child)
        self._trigger, self._read = trigger, _reader(self, features)
        # The status cannot tell this, since a sequence resets its children whenever it restarts.
        self._has_plan, self._planning = False, False

    def tick(self) -> Iterator[Behaviour]:
        if self.status == Status.RUNNING and not self._trigger.is_open():
            # The episode ended while the child ran, so its plan would be for the last one.
            self.stop(Status.INVALID)
        if self.status != Status.RUNNING:
            features = self._read()
            has_plan = self._has_plan and self._trigger.is_open() and features.get(HAS_PLAN, True)
            self._planning = self._trigger.reconsider({**features, HAS_PLAN: has_plan})
        self._trigger.add(duration=1)
        self.feedback_message = "planning" if self._planning else "keeping the plan"
        if self._planning:
            self._has_plan = False
            yield from super().tick()
        else:
            # Otherwise the child's old status would show as the tree's tip.
            if self.decorated.status != Status.INVALID:
                self.decorated.stop(Status.INVALID)
            yield from Behaviour.tick(self)

    def update(self) -> Status:
        status = self.decorated.status if self._planning else Status.SUCCESS
        self._has_plan = status == Status.SUCCESS
        return status


def _reader(node: Behaviour, features: _Features) -> _Reader:
    if callable(features):
        return features
    if isinstance(features, str):
        features = [features]
    keys = features if isinstance(features, Mapping) else {key: key for key in features}
    blackboard = node.attach_blackboard_client()
    for name, key in keys.items():
        if not isinstance(key, str):
            raise InputError(f"the feature {name!r} should name a blackboard key, not {key!r:.60}")
        # What follows a dot is an attribute of the key's value.
        blackboard.register_key(key.partition(".")[0], Access.READ)

    def value(key: str) -> object:
        try:
            return blackboard.get(key)
        except KeyError:
            cause = f"{node.name} needs {key!r}, which is not on the blackboard"
            raise InputError(f"{cause}; write it before the first tick") from None

    return lambda: {name: value(key) for name, key in keys.items()}
