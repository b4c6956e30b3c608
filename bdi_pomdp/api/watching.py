"""Record agents on the same trial, and write the page that plays them side by side."""

import json
import math
import warnings
from collections.abc import Sequence
from typing import Any

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.reports.replay import write_replay
from bdi_pomdp.trials.replay import Replay, record
from bdi_pomdp.trials.running import TRIALS_PER_SEED, trial_seeds
from bdi_pomdp.trials.strategies import check_agent, strategy_for
from bdi_pomdp.worlds.registry import WorldLike, make_world, settings_class, world_name

MAX_AGENTS = 16
# For all the agents' frames together, and again for the backdrop.
MAX_BYTES = 8 * 2**20


def watch(
    agents: Sequence[str],
    output: PathLike,
    *,
    world: WorldLike = "tileworld",
    seed: int = 0,
    trial: int = 0,
    begin: float = 0,
    end: float = math.inf,
    **settings: Any,
) -> dict[str, Replay]:
    """Write a replay of the trial that `evaluate` runs under the same seed and trial number."""
    _check(agents, trial, begin, end)
    (trial_seed,) = trial_seeds(seed, trial, trial + 1)
    require_writable(output)
    if not str(output).lower().endswith((".html", ".htm")):
        raise InputError(f"a replay is a web page: end {output} in .html")
    made = make_world(world, settings)
    for agent in agents:
        check_agent(agent, made)

    strategies = {agent: strategy_for(agent, made) for agent in agents}
    replays = _record_all(made, strategies, trial_seed, begin, end)
    used = settings_class(world).read(settings).model_dump(warnings=False)
    about = {"world": world_name(world), "seed": seed, "trial": trial, **used}
    write_replay(output, replays, about)
    return replays


def _check(agents: Sequence[str], trial: int, begin: float, end: float) -> None:
    if not 1 <= len(agents) <= MAX_AGENTS:
        raise InputError(f"a replay shows 1 to {MAX_AGENTS} agents, not {len(agents)}")
    for agent in agents:
        if agents.count(agent) > 1:
            raise InputError(f"the agent {agent!r} is given twice; keep one")
    if not 0 <= trial < TRIALS_PER_SEED:
        raise InputError(f"trial should be from 0 to {TRIALS_PER_SEED - 1:,}, not {trial}")
    if not 0 <= begin < end:
        raise InputError(
            f"begin should be 0 or more and before end, not {begin:g} with end {end:g}"
        )


def _record_all(
    world: Any, strategies: dict[str, Any], seed: int, begin: float, end: float
) -> dict[str, Replay]:
    """Every agent over the same stretch of time: the longest for which all have room."""
    replays: dict[str, Replay] = {}
    asked = end
    for agent, strategy in strategies.items():
        size = MAX_BYTES // len(strategies)
        replays[agent] = replay = record(world, strategy, seed, begin=begin, end=end, size=size)
        if len(json.dumps(replay.backdrop)) > MAX_BYTES:
            raise InputError(f"the backdrop is over the limit of {MAX_BYTES >> 20} MB; draw less")
        if replay.cut:
            end = replay.end
    last = max(replay.end for replay in replays.values())
    if last <= begin:
        raise InputError(f"begin is {begin:g}, but the trial is over at time {last:g}")
    for agent, replay in replays.items():
        if replay.end > end:
            strategy = strategies[agent]
            replays[agent] = record(world, strategy, seed, begin=begin, end=end, size=MAX_BYTES)
    if end < asked:
        message = f"the page is full at time {end:.10g}; see what follows with --begin {end:.10g}"
        warnings.warn(message, Note, stacklevel=3)
    return replays
