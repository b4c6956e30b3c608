"""Read a POMDPX file as a factored POMDP."""

import dataclasses
import warnings
from collections.abc import Sequence

from bdi_pomdp.common.errors import Give, InputError, Note, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.pomdpx.building import FactorBuilder
from bdi_pomdp.formats.pomdpx.document import Element, read_document
from bdi_pomdp.formats.pomdpx.entries import Entry, Scope, read_entries
from bdi_pomdp.formats.pomdpx.variables import Declarations
from bdi_pomdp.models.factored.factors import Factor
from bdi_pomdp.models.factored.model import FactoredPOMDP
from bdi_pomdp.models.factored.network import Network

_START, _TRANSITIONS = "InitialStateBelief", "StateTransitionFunction"
_OBSERVATIONS, _REWARDS = "ObsFunction", "RewardFunction"


def read_pomdpx(
    path: PathLike, discount: float | None = None, encoding: str | None = None
) -> FactoredPOMDP:
    """The model in a file, with the states that its start can reach."""
    root = read_document(path, encoding)
    optional = ("Description", "Discount", _START, _OBSERVATIONS, _REWARDS)
    sections = root.parts("Variable", _TRANSITIONS, optional=optional)
    discount = _discount(root, sections.get("Discount")) if discount is None else discount
    return FactoredPOMDP(_network(root, sections, str(path)), discount)


def _discount(root: Element, element: Element | None) -> float:
    if element is None:
        cause = f"{root.place}: <pomdpx>: it has no <Discount>"
        raise InputError(cause, remedies=["add one", Give("discount", "X")])
    if not 0 <= (discount := element.number()) <= 1:
        raise element.error(f"it must be from 0 to 1, not {discount:g}")
    return discount


def _network(root: Element, sections: dict[str, Element], source: str) -> Network:
    declared = Declarations(sections["Variable"], source)
    bare = declared.network

    def waves(tag: str, targets: Sequence[int], parents: Sequence[int]) -> list[list[Factor]]:
        if targets and tag not in sections:
            raise root.error(f"it needs <{tag}>; add one")
        return _waves(sections[tag], declared, targets, parents) if tag in sections else []

    if _START not in sections and bare.observed == len(bare.before):
        start = [[_uniform(root, declared, each) for each in bare.before]]
    else:
        start = waves(_START, bare.before, ())
    transitions = waves(_TRANSITIONS, bare.after, bare.actions + bare.before)
    observations = waves(_OBSERVATIONS, bare.sensors, bare.actions + bare.after)
    functions = sections[_REWARDS].children("Func") if _REWARDS in sections else []
    if not functions:
        warnings.warn(f"{source} has no <Func>, so every reward is 0", Note, 3)
    rewards = [_factor(each, declared, (), range(len(bare.variables))) for each in functions]
    return dataclasses.replace(
        bare, start=start, transitions=transitions, observations=observations, rewards=rewards
    )


def _uniform(root: Element, declared: Declarations, variable: int) -> Factor:
    entry = Entry({}, {}, [1 / declared.size(variable)], root)
    return FactorBuilder(root, Scope(declared, (), (variable,)), [entry]).factor()


def _waves(
    section: Element, declared: Declarations, targets: Sequence[int], given: Sequence[int]
) -> list[list[Factor]]:
    """One factor for each target, in groups that depend only on the groups before."""
    waiting, unset = [], set(targets)
    for element in section.children("CondProb"):
        waiting.append(_factor(element, declared, targets, (*given, *targets)))
        for target in waiting[-1].targets:
            if target not in unset:
                raise element.error(f"{declared.name(target)} has one already; keep only one")
            unset.remove(target)
    if unset:
        raise section.error(f"it needs a <CondProb> for {declared.name(min(unset))}; add one")
    waves, known = [], set(given)
    while waiting:
        waves.append([each for each in waiting if known.issuperset(each.parents)])
        if not waves[-1]:
            names = ", ".join(declared.name(each.targets[0]) for each in waiting)
            raise section.error(f"the parents of {names} form a cycle; remove one of them")
        known.update(*(each.targets for each in waves[-1]))
        waiting = [each for each in waiting if each not in waves[-1]]
    return waves


def _factor(
    element: Element, declared: Declarations, targets: Sequence[int], parents: Sequence[int]
) -> Factor:
    """A `<CondProb>` or a `<Func>`, whose variables must be among these."""
    parts = element.parts("Var", "Parent", "Parameter")
    if not (names := parts["Var"].words()):
        raise parts["Var"].error("it is empty; name a variable")
    if element.tag == "CondProb":
        own = _variables(parts["Var"], declared, targets)
    elif (name := " ".join(names)) in declared.rewards:
        own = ()
    else:
        raise parts["Var"].error(unknown("reward variable", name, declared.rewards))
    others = [each for each in parents if each not in own]
    scope = Scope(declared, _variables(parts["Parent"], declared, others), own)
    return FactorBuilder(element, scope, read_entries(parts["Parameter"], scope)).factor()


def _variables(element: Element, declared: Declarations, allowed: Sequence[int]) -> tuple[int, ...]:
    names = element.words()
    if element.tag == "Parent" and [name.lower() for name in names] == ["null"]:
        return ()
    if len(set(names)) < len(names):
        raise element.error("it names a variable twice; name each once")
    return tuple(declared.variable(element, name, allowed) for name in names)
