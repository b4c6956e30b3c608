"""`explain`: what a policy does, and what made it."""

from dataclasses import dataclass

from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.policies.suffixes import as_policy
from bdi_pomdp.policies.base import Policy, PolicyLike
from bdi_pomdp.policies.table import Table
from bdi_pomdp.reports.explanation import describe_policy
from bdi_pomdp.worlds.meta_model import MetaModel, model_behind
from bdi_pomdp.worlds.registry import DEFAULT_WORLD, WorldLike, installed_worlds, world_class


@dataclass(frozen=True)
class Explanation:
    """`text` is for people, and is what `print` shows. `facts` holds JSON values."""

    text: str
    facts: dict[str, object]

    def __str__(self) -> str:
        return self.text


def explain(
    policy: PolicyLike,
    *,
    world: WorldLike | None = None,
    agent: tuple[int, int] | None = None,
    intention: tuple[int, int] | None = None,
    output: PathLike | None = None,
) -> Explanation:
    """Describe a policy in words, and say what made it.

    Args:
        policy: a policy, its file, or a result that holds one.
        world: the world whose model made it, which adds its own words. By default, the one that the
            policy names, if that is built in or installed.
        agent, intention: the cells of the situation that a Tileworld table is shown in.
        output: a .png, .svg or .pdf file in which to draw a Tileworld table or a controller, or a
            .dot file for a controller.

    Returns:
        The `text`, which `print` shows, and the same `facts` as JSON values.

    Example:
        >>> import bdi_pomdp as bp
        >>> bp.explain(bp.compile(model="paper", grid=4)).facts["grid"]
        4
    """
    found = as_policy(policy)
    if (agent is None) != (intention is None):
        raise InputError("give both agent and intention, or neither")
    situation = None if agent is None or intention is None else (agent, intention)
    model = model_of(found, world)
    if model and (account := model.account(found, situation, output)):
        lines, facts = account
    elif situation:
        raise InputError("agent and intention apply only to a table compiled for Tileworld")
    else:
        lines, facts = describe_policy(found, output)
        with blamed("the model"):
            if words := model and model.explain(found):
                # A table's rules are worth keeping beside them; a controller's nodes are not.
                lines = [lines[0], words, *(lines[1:] if isinstance(found, Table) else [])]
    head = {"kind": found.kind, "actions": found.actions, "made_by": found.made_by}
    return Explanation("\n".join([*lines, *found.origin()]), head | facts)


def model_of(policy: Policy, world: WorldLike | None = None) -> MetaModel | None:
    return model_behind(policy, _world_of(policy, world))


def _world_of(policy: Policy, given: WorldLike | None) -> object:
    if given is not None:
        return world_class(given) if isinstance(given, str) else given
    # A file may name an installed world, but never a module to import.
    named = str(policy.made_by.get("world"))
    return world_class(named if named in installed_worlds() else DEFAULT_WORLD)
