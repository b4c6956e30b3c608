"""`learn`: a table for any world, from its simulator or from an agent's logs."""

from collections.abc import Mapping, Sequence
from typing import Any

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.common.progress import ShowProgress, or_silence
from bdi_pomdp.common.threads import checked_jobs, thread_count
from bdi_pomdp.learning.simulator.learner import learn_from_simulator
from bdi_pomdp.learning.simulator.sampler import has_engine
from bdi_pomdp.learning.verdict import Learned
from bdi_pomdp.trials import checking
from bdi_pomdp.trials.blame import blamed
from bdi_pomdp.trials.running import MAX_SEED
from bdi_pomdp.trials.strategies import rules_of
from bdi_pomdp.worlds.registry import make_world, settings_class, world_name

DEFAULT_DECISIONS = 3_000_000
DEFAULT_COMPILED_DECISIONS = 200_000_000
# Each trial has a seed of its own, of which there are 2³¹.
MIN_DECISIONS, MAX_DECISIONS = 1_000, 2 * 10**9


def learn(
    world: Any = None,
    *,
    decisions: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    logs: Any = None,
    features: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    edges: Mapping[str, Sequence[float]] | None = None,
    ends: str | None = None,
    decimal: str | None = None,
    output: PathLike | None = None,
    progress: ShowProgress | None = None,
    **settings: Any,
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
        settings: the world's.
    """
    if (world is None) == (logs is None):
        raise InputError("learn needs a world or logs, and not both: give --world or --logs")
    if output is not None:
        require_writable(output)
    progress = or_silence(progress)
    if logs is None:
        _refuse("logs", features=features, columns=columns, ends=ends, decimal=decimal)
        learned = _from_world(world, settings, edges or {}, decisions, seed, jobs, progress)
    else:
        from bdi_pomdp.formats.logs.reader import read_logs
        from bdi_pomdp.learning.logs.learner import learn_from_logs

        _refuse("a world", decisions=decisions, **settings)
        progress(0, "reading the logs")
        learned = learn_from_logs(
            read_logs(logs, features, columns or {}, decimal), edges or {}, ends, progress
        )
    if output is not None:
        learned.policy.save(output)
    return learned


def _from_world(
    world: Any,
    settings: Mapping[str, Any],
    edges: Mapping[str, Sequence[float]],
    decisions: Any,
    seed: Any,
    jobs: Any,
    progress: ShowProgress,
) -> Learned:
    seed = whole_number("seed", seed, 0, MAX_SEED)
    jobs = checked_jobs(jobs) or thread_count()
    if decisions is not None:
        decisions = whole_number("decisions", decisions, MIN_DECISIONS, MAX_DECISIONS)
    built = checked_world(world, settings)
    world, made_by = built, _record(world, built, settings)
    if decisions is None:
        decisions = DEFAULT_COMPILED_DECISIONS if has_engine(world) else DEFAULT_DECISIONS
    with blamed("the world"):
        rules, edges = rules_of(world), {**getattr(world, "edges", {}), **edges}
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


def check_world(world: Any, /, **settings: Any) -> None:
    """Run a few trials, and raise an `InputError` about the first thing that is wrong.

    The world is given as to `learn`.
    """
    checking.check_world(_built(world, settings))


def checked_world(world: Any, settings: Mapping[str, Any]) -> Any:
    """The world, built if need be, once it is known to work and to have features."""
    checking.check_world(world := _built(world, settings))
    if not hasattr(world, "features"):
        raise InputError("the world needs a method features(beliefs, intention) that gives a dict")
    return world


def _built(world: Any, settings: Mapping[str, Any]) -> Any:
    if isinstance(world, str | type) or (callable(world) and not hasattr(world, "reset")):
        with blamed("the world"):
            return make_world(world, settings)
    if settings:
        raise InputError(f"{next(iter(settings))} cannot be set on a built world; give its class")
    return world


def _record(given: Any, world: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a policy records of the world that it was learned in."""
    if given is world:
        name, validated = world_name(type(world)), getattr(world, "settings", None)
    else:
        name, validated = world_name(given), settings_class(given).read(settings)
    recorded: dict[str, Any] = getattr(validated, "model_dump", dict)()
    made_by = {"world": name, "settings": {k: v for k, v in recorded.items() if _is_plain(v)}}
    if hasattr(world, "fingerprint"):
        made_by["fingerprint"] = world.fingerprint()
    return made_by


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float)


def _refuse(source: str, /, **given: Any) -> None:
    for name, value in given.items():
        if value is not None:
            raise InputError(f"{name} applies only to learning from {source}; leave it out")
