"""A table as the predicate `.reconsider` of python-agentspeak, for plan guards."""

from typing import TYPE_CHECKING, Any

from bdi_pomdp.common.errors import InputError, import_extra
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.features import Category
from bdi_pomdp.policies.table import Table

if TYPE_CHECKING:
    from agentspeak import Actions


def add_predicate(actions: "Actions", table: Policy, name: str) -> None:
    """Register a predicate of one argument, a list such as `[blocked(true), distance(D)]`."""
    agentspeak = import_extra("agentspeak", "agentspeak")
    if not (isinstance(table, Table | AgeTable) and table.reconsiders):
        raise InputError(f"{name} needs an act/deliberate table, not {table!r}")

    inputs = table.space.features if isinstance(table, Table) else ()
    categories = (each for each in inputs if isinstance(each, Category))
    with_none = {each.name for each in categories if "none" in each.values}

    def value(term: Any) -> object:
        if isinstance(term, tuple):
            return tuple(map(value, term))
        if isinstance(term, agentspeak.Literal) and not term.args:
            return {"none": None, "inf": float("inf")}.get(term.functor, term.functor)
        if isinstance(term, float):
            return int(term) if term.is_integer() else term
        if isinstance(term, str | int):
            return term
        raise InputError(f"{term} is not an atom, a string, a number or a list; is it unbound?")

    def listed(name: str, term: Any) -> object:
        """The atom none is None, unless the table knows it as a word."""
        return "none" if (found := value(term)) is None and name in with_none else found

    def feature(term: Any) -> tuple[str, object]:
        if isinstance(term, agentspeak.Literal) and len(term.args) == 1:
            return term.functor, listed(term.functor, term.args[0])
        if isinstance(term, tuple) and len(term) == 2:
            return str(value(term[0])), listed(str(value(term[0])), term[1])
        raise InputError(f'write each feature as name(Value) or ["name", Value], not {term}')

    def reconsider(features: object) -> bool:
        try:
            if not isinstance(features, tuple):
                raise InputError(f"give a list of features, not {features}")
            return table.action(**dict(map(feature, features))) == "deliberate"
        except InputError as error:
            raise agentspeak.AslError(f"{name}: {error}") from error

    actions.add_predicate(name, (None,), reconsider)
