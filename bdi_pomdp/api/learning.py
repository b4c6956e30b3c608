"""`learn`: a table for any world, from its simulator or from an agent's logs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bdi_pomdp.agents.capabilities import edges_of, fingerprint_of, rules_of
from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.common.progress import ShowProgress, or_silence
from bdi_pomdp.common.settings import merged_settings
from bdi_pomdp.common.threads import checked_jobs, thread_count
from bdi_pomdp.learning.simulator.learner import learn_from_simulator
from bdi_pomdp.learning.simulator.sampler import has_engine
from bdi_pomdp.learning.verdict import Learned
from bdi_pomdp.trials import checking
from bdi_pomdp.trials.running import MAX_SEED
from bdi_pomdp.worlds.registry import BuiltWorld, WorldLike, build_world

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_DECISIONS = 3_000_000
DEFAULT_COMPILED_DECISIONS = 200_000_000
# Each trial has a seed of its own, of which there are 2³¹.
MIN_DECISIONS, MAX_DECISIONS = 1_000, 2 * 10**9


def learn(
    world: WorldLike | None = None,
    *,
    decisions: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    logs: "PathLike | DataFrame | None" = None,
    features: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    edges: Mapping[str, Sequence[float]] | None = None,
    ends: str | None = None,
    decimal: str | None = None,
    output: PathLike | None = None,
    progress: ShowProgress | None = None,
    settings: Mapping[str, object] | None = None,
    **keywords: object,
) -> Learned:
    """Learn when to deliberate, and find out whether that beats a simple rule.

    Args:
        world: a world's name, `module:Class`, a class, or a world itself. It needs `features`.
        decisions: about how many decisions to simulate in all.
        seed: the same seed gives the same table, on any number of `jobs`.
        logs: in place of a world, a CSV or JSON Lines file, or a DataFrame.
        features: the logs' columns to decide by. By default, all that have no other role.
        columns: the logs' own names for episode, choice, reward and duration.
        edges: where the bins of a numeric feature meet.
        ends: whether the logs' episodes end at a "goal" or at a "limit". By default it is inferred.
        decimal: the logs' decimal mark, where the file leaves it in doubt.
        output: a policy file to write.
        progress: called with the share that is done and a few words.
        settings: the world's, by name. They may also be given as keywords.

    Returns:
        The `policy`, and a `verdict` in words on its `gain` over the `baseline`.

    Example:
        >>> import bdi_pomdp as bp
        >>> learned = bp.learn("tileworld", decisions=10_000, grid=6, ticks=1000)
        >>> learned.gain.low <= learned.gain.mean <= learned.gain.high
        True
    """
    if (world is None) == (logs is None):
        remedies = Give("world", "NAME"), Give("logs", "FILE")
        raise InputError("learn needs a world or logs, and not both", remedies=remedies)
    if output is not None:
        require_writable(output)
    progress = or_silence(progress)
    if world is not None:
        _refuse("logs", features=features, columns=columns, ends=ends, decimal=decimal)
        own = {"decisions": decisions, "seed": seed or None, "jobs": jobs, "edges": edges or None}
        built = build_world(world, keywords, settings, **own, output=output)
        learned = _from_world(built, edges or {}, decisions, seed, jobs, progress)
    else:
        from bdi_pomdp.formats.logs.reader import read_logs
        from bdi_pomdp.learning.logs.learner import learn_from_logs

        _refuse("a world", **{"decisions": decisions, **merged_settings((), keywords, settings)})
        progress(0, "reading the logs")
        learned = learn_from_logs(
            read_logs(logs, features, columns or {}, decimal), edges or {}, ends, progress
        )
    if output is not None:
        learned.policy.save(output)
    return learned


def _from_world(
    built: BuiltWorld,
    edges: Mapping[str, Sequence[float]],
    decisions: int | None,
    seed: int,
    jobs: int | None,
    progress: ShowProgress,
) -> Learned:
    seed = whole_number("seed", seed, 0, MAX_SEED)
    jobs = checked_jobs(jobs) or thread_count()
    if decisions is not None:
        decisions = whole_number("decisions", decisions, MIN_DECISIONS, MAX_DECISIONS)
    checking.check_learnable(world := built.world)
    made_by: dict[str, object] = {"world": built.name, "settings": built.settings}
    if fingerprint := fingerprint_of(world):
        made_by["fingerprint"] = fingerprint
    if decisions is None:
        decisions = DEFAULT_COMPILED_DECISIONS if has_engine(world) else DEFAULT_DECISIONS
    with blamed("the world"):
        rules, edges = rules_of(world), {**edges_of(world), **edges}
    return learn_from_simulator(
        world,
        rules,
        edges,
        decisions=decisions,
        seed=seed,
        jobs=jobs,
        made_by=made_by,
        progress=progress,
    )


def check_world(
    world: WorldLike, /, *, settings: Mapping[str, object] | None = None, **keywords: object
) -> None:
    """Run a few trials, and raise an `InputError` about the first thing that is wrong.

    Args:
        world: a world's name, `module:Class`, a class, or a world itself.
        settings: the world's, by name. They may also be given as keywords.

    Example:
        >>> import bdi_pomdp as bp
        >>> bp.check_world("tileworld", grid=6, ticks=1000)
    """
    checking.check_world(build_world(world, keywords, settings).world)


def _refuse(source: str, /, **given: object) -> None:
    for name, value in given.items():
        if value is not None:
            raise InputError(f"{name} applies only to learning from {source}; leave it out")
