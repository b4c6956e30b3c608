"""`compile`: from a world's settings to a policy."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, overload

from bdi_pomdp.api.exporting import with_account
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.compiler.solving import CompileOptions, compile_policy, default_model
from bdi_pomdp.exports.target import Target
from bdi_pomdp.formats.policies.suffixes import require_output, write_output
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.meta_model import model_named
from bdi_pomdp.worlds.registry import DEFAULT_WORLD, WorldLike, build_world


class _Unnamed(str):
    """Reads as Tileworld's first model, but shows that the caller named none."""


_UNNAMED = _Unnamed("cost-aware")


@overload
def compile(*, model: Literal["monitor", "errands"], **keywords: object) -> Controller: ...
@overload
def compile(*, model: Literal["cost-aware", "paper"], **keywords: object) -> Table: ...
@overload
def compile(*, model: Literal["age-aware", "adaptive"], **keywords: object) -> AgeTable: ...
@overload
def compile(*, model: None = ..., **keywords: object) -> Table | AgeTable: ...
@overload
def compile(*, model: str | None, **keywords: object) -> Table | AgeTable | Controller: ...
def compile(  # type: ignore[misc]
    *,
    world: WorldLike = DEFAULT_WORLD,
    model: str | None = _UNNAMED,
    solver: str = "auto",
    tolerance: float | None = None,
    discount: float | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: ShowProgress | None = None,
    output: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    **keywords: object,
) -> Table | AgeTable | Controller:
    """Solve one of a world's meta-level models, and return its policy.

    Args:
        world: a world's name, `module:Class`, a class, or a built world.
        model: by default the world's first. Tileworld has "cost-aware", "age-aware", "adaptive",
            "paper" and "monitor". Where the first does not fit, the default is "age-aware".
            The world "nasa" has "errands".
        solver: a solver of `solve`.
        tolerance: the error to allow in the values. By default, the model's own.
        discount: for one step, or for one round in "age-aware", "adaptive" and "errands". By
            default, the model's own.
        time_limit: in seconds. A solve that it stops warns, and is recorded as not converged.
            By default there is none, but "errands" has 120.
        threads: all cores by default.
        progress: is called with the share that is done and a few words.
        output: a file to write the policy to.
        settings: the world's, by name. They may also be given as keywords.

    Returns:
        A table, or a finite-state controller if the model is a POMDP.

    Example:
        >>> import bdi_pomdp as bp
        >>> policy = bp.compile(grid=5, dynamism=40, planning_cost=1)
        >>> policy.reconsider(closest=(4, 4), agent=(2, 2), intention=(4, 4))
        False
    """
    model = None if model is _UNNAMED else model
    own = {"model": model, "tolerance": tolerance, "discount": discount, "time_limit": time_limit}
    built = build_world(world, keywords, settings, **own, threads=threads, output=output)
    chosen = (
        default_model(built.world, solver) if model is None else model_named(built.world, model)
    )
    if output is not None:
        require_output(output, Table, AgeTable, Controller)
    read = chosen.settings_read(built.settings)
    origin = {"world": built.name, "model": chosen.name, "settings": read}
    options = CompileOptions(solver, tolerance, discount, time_limit, threads, progress)
    policy = compile_policy(chosen, built.world, origin, options)
    if output is not None:
        write_output(policy, output, with_account(Target(Path(output)), policy))
    return policy
