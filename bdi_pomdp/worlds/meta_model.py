"""What a world offers to `compile`, `explain` and `compare`: models of the choice to deliberate."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from bdi_pomdp.agents.capabilities import FeatureValue, is_compilable, is_learnable
from bdi_pomdp.agents.learned import Follower
from bdi_pomdp.agents.protocols import Beliefs, Intention, StrategyLike
from bdi_pomdp.common.arguments import one_of
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.models.operator import BellmanOperator, Choices
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.base import HAS_PLAN, Description, Policy
from bdi_pomdp.policies.table import Table

if TYPE_CHECKING:
    from bdi_pomdp.models.mdp import MDP
    from bdi_pomdp.models.pomdp import POMDP

# A model is handed instances of the one class that lists it.
OwnWorld: TypeAlias = Any
# The cells of an agent and of its intention.
Situation = tuple[tuple[int, int], tuple[int, int]]


class TableOperator(BellmanOperator, Protocol):
    """A model too large for a matrix. Its choices are act and deliberate."""

    def tabulate(self, choices: Choices) -> Table | AgeTable:
        """The policy that makes these choices, one for each state."""


class MetaModel(ABC):
    """A model of when to deliberate, derived from a world's settings.

    A world's class lists instances in `meta_models`. The model's `name` is then both a `model` for
    `compile` and an agent for `evaluate` and `watch`. A subclass needs `name`, `features` and
    `build`.

    Example:
        >>> import bdi_pomdp as bp
        >>> class Lazy(bp.MetaModel):
        ...     name, features = "lazy", ("has_plan",)
        ...     def build(self, world, discount, threads):
        ...         act, deliberate = [[1, 0], [0.2, 0.8]], [[0, 1], [0, 1]]
        ...         return bp.MDP([act, deliberate], [[0, 0], [1, 0]], discount,
        ...                       state_names=[False, True], action_names=["act", "deliberate"])
        >>> class Modelled(bp.Tileworld):
        ...     meta_models = (Lazy(),)
        >>> policy = bp.compile(world=Modelled)
        >>> policy.reconsider(has_plan=False), policy.reconsider(has_plan=True)
        (True, False)
    """

    name: str
    features: tuple[str, ...] = ()
    """What the parts of a state's name mean. With one feature, the name is its value."""
    reads: tuple[str, ...] | None = None
    """The settings that the model depends on. By default, all."""
    discount = 0.97
    """For one step, unless `compile` is given another."""

    # The members below, but `build`, `state` and `explain`, serve the built-in worlds.
    tolerance = 1e-6
    time_limit: float | None = None
    """In seconds, unless `compile` is given another. For a model that some settings make hard."""
    cached = False
    """Whether the package's own code and `reads` fix the policy, so that it may be kept on disk."""
    implicit = False
    """Whether `build` gives a `TableOperator`."""
    solver = "gauss-seidel"
    """What "auto" means for a `TableOperator`. This one needs just one vector of values."""
    fallback = ""
    """The model that `compile` takes instead, if none was named and `check` refuses this one."""

    agent_name = ""
    """The agent that follows its policy, where that is not called `name`."""

    @property
    def agent(self) -> str:
        return self.agent_name or self.name

    @abstractmethod
    def build(
        self, world: OwnWorld, discount: float, threads: int | None
    ) -> "MDP | POMDP | TableOperator":
        """The model for a built world, with the actions "act" and "deliberate".

        Args:
            world: an instance made with the settings at hand.
            discount: the model's discount for one step.
            threads: how many it may use; None means all.
        """

    def state(
        self, world: OwnWorld, beliefs: Beliefs, intention: Intention
    ) -> Mapping[str, FeatureValue]:
        """The model's features for a running agent. By default, the world's own.

        `has_plan` and `moves` are always supplied.
        """
        return world.features(beliefs, intention) if is_learnable(world) else {}

    def explain(self, policy: Policy) -> str:
        """What `explain` says of this model's policy, in the domain's words, before its rules."""
        return ""

    def account(
        self, policy: Policy, situation: Situation | None, output: PathLike | None
    ) -> Description | None:
        """A whole explanation, with its drawing, in place of the one for the policy's kind."""
        return None

    def check(self, world: OwnWorld, vectors: int = 1) -> None:
        """Refuse settings that the model cannot take, with so many vectors of values in memory."""
        return

    def note(self, world: OwnWorld) -> str:
        """What the model leaves out under these settings, if that matters."""
        return ""

    def recognises(self, policy: Policy) -> bool:
        return policy.made_by.get("model") == self.name

    def follow(self, policy: Policy, world: OwnWorld) -> StrategyLike:
        """The strategy that obeys a policy which this model recognises."""
        if not isinstance(policy, Table):
            raise InputError(f"the model {self.name} does not say how to follow a {policy.kind}")
        return _ModelFollower(policy, partial(self.state, world))

    def settings_read(self, settings: Mapping[str, object]) -> dict[str, object]:
        return {k: v for k, v in settings.items() if self.reads is None or k in self.reads}

    def checked_discount(self, discount: float | None) -> float:
        if discount is not None and not (isinstance(discount, float) and 0 < discount < 1):
            raise InputError(f"discount should be above 0 and below 1, not {discount!r}")
        return discount or self.discount


class _ModelFollower(Follower):
    """Where a model leaves out `has_plan`, its agent deliberates whenever it has no plan."""

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        needs_plan = not intention.plan and HAS_PLAN not in self.table.features
        return needs_plan or super().reconsider(beliefs, intention)


def models_of(world: object) -> dict[str, MetaModel]:
    """The meta-level models of a world or its class, by name."""
    return {model.name: model for model in world.meta_models} if is_compilable(world) else {}


def model_named(world: object, name: str | None) -> MetaModel:
    """The model of that name, or else the world's first."""
    if not (models := models_of(world)):
        raise InputError("this world has no meta-level model; `learn` needs none")
    return models[next(iter(models)) if name is None else one_of("model", name, models)]


def model_behind(policy: Policy, world: object) -> MetaModel | None:
    return next((model for model in models_of(world).values() if model.recognises(policy)), None)
