"""Compare solvers on models: from a TOML file, from arguments, or by default."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.common.settings import merged_settings
from bdi_pomdp.experiments.comparison.comparing import run_comparison
from bdi_pomdp.experiments.comparison.design import Conditions
from bdi_pomdp.experiments.comparison.questions import KEYS
from bdi_pomdp.experiments.comparison.request import plan_comparison
from bdi_pomdp.models.mdp_checks import States
from bdi_pomdp.worlds.registry import DEFAULT_WORLD, WorldLike, settings_class


def compare(
    lineup: PathLike | None = None,
    *,
    models: object = None,
    solvers: str | Sequence[str] | None = None,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    repeats: int | None = None,
    tolerance: float | None = None,
    threads: int | None = None,
    trials: int | None = None,
    seed: int | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: ShowProgress | None = None,
    objective: str | None = None,
    goal: States = None,
    avoid: States = None,
    minimize: bool | None = None,
    horizon: int | None = None,
    cost_bound: float | tuple[float, float] | None = None,
    relative: bool | None = None,
    constants: Mapping[str, object] | str | None = None,
    property: str | None = None,
    world: WorldLike | None = None,
    settings: Mapping[str, object] | None = None,
    **keywords: object,
) -> pd.DataFrame:
    """Run each solver on each model, in a process of its own, and check every answer.

    Args:
        lineup: a TOML file. The other arguments replace what it says.
        models: files, folders, names such as "garnet:20000" or "cost-aware:10", and `MDP` or
            `POMDP` objects; a dict gives them names.
        solvers: names such as "gauss-seidel" or "quantecon:policy-iteration".
        time_limit, memory_limit: the caps on one run, in seconds and GB.
        repeats: runs of each pair. All but the first number the states and actions at random.
        tolerance: the error that counts as solved. The default depends on the kind of model.
        threads: for one run; 1 by default.
        trials: simulated trials for each meta-level table and POMDP policy.
        seed: for the numberings, the order of the runs and the simulations.
        output: a folder for the rows and the report. Without one, nothing is written.
        overwrite: discard what the folder holds.
        progress: is told the share done and what runs now.
        objective, goal, avoid, minimize, horizon, cost_bound, relative: what is asked of every
            model, as in `solve`.
        constants, property: for PRISM, JANI and DRN files, as in `read_model`. Without a property,
            each of a file's is compared.
        world: whose meta-level models `models` may name; Tileworld by default. On its own, it or a
            setting selects the world's first model.
        settings: the world's settings, also those that share a name with an argument above.
        **keywords: the world's settings, as keywords.

    Returns:
        One row a run; docs/how-to/compare.md lists the columns.

    Example:
        >>> import bdi_pomdp as bp
        >>> runs = bp.compare(models="forest:20", solvers="auto,gauss-seidel", repeats=1)
        >>> dict(zip(runs.solver, runs.outcome))
        {'auto': 'solved', 'gauss-seidel': 'solved'}
    """
    given = dict(locals())
    conditions = {name: given[name] for name in Conditions.model_fields if given[name] is not None}
    asked = {
        name: given[name] for name in (*KEYS, "constants", "property") if given[name] is not None
    }
    known = settings_class(world or DEFAULT_WORLD).model_fields
    settings = merged_settings(known, keywords, settings, **conditions, **asked, output=output)
    comparison = plan_comparison(lineup, models, solvers, conditions, settings, world, asked)
    return run_comparison(comparison, output, overwrite, progress)
