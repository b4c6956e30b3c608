"""The flags that say what is asked of an MDP, for `solve` and `compare`."""

from typing import Annotated

from typer import Option

from bdi_pomdp.cli.flags import option
from bdi_pomdp.common.errors import InputError

GoalFlag = Annotated[
    list[str] | None, option("STATES", "States or labels to reach, between commas.")
]
AvoidFlag = Annotated[list[str] | None, option("STATES", "States or labels not to touch.")]
MinimizeFlag = Annotated[
    bool | None,
    Option("--minimize/--maximize", help="Default: least cost, greatest reward or chance."),
]
CostBoundFlag = Annotated[
    str | None, option("B", "Reach the goal at a total cost of at most B, or of LEAST,MOST.")
]
RelativeFlag = Annotated[
    bool, Option("--relative", help="Take the tolerance as a share of each value.")
]
ConstantsFlag = Annotated[
    list[str] | None, option("K=4,...", "Values for a PRISM or JANI file's open constants.")
]
PropertyFlag = Annotated[
    str | None, option("NAME", "The property to answer: its name, or a formula in quotes.")
]


def read_cost_bound(text: str | None) -> float | tuple[float, float] | None:
    try:
        least, comma, most = (text or "").rpartition(",")
        return None if text is None else (float(least), float(most)) if comma else float(most)
    except ValueError:
        raise InputError(f"--cost-bound should be a number, or LEAST,MOST, not {text!r}") from None
