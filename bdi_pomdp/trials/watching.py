"""Record agents on the same trial, and write the page that plays them side by side."""

import json
import warnings
from collections.abc import Mapping, Sequence

from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.agents.teams import Team
from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.reports.replay import Replay, write_replay
from bdi_pomdp.trials.replay import record
from bdi_pomdp.trials.running import TRIALS_PER_SEED, trial_seeds
from bdi_pomdp.trials.strategies import check_agent, strategy_for
from bdi_pomdp.worlds.meta_model import models_of
from bdi_pomdp.worlds.registry import BuiltWorld

MAX_AGENTS = 16
# For all the agents' frames together, and again for the backdrop.
MAX_BYTES = 8 * 2**20


def watch(
    built: BuiltWorld,
    agents: Sequence[str] | None,
    output: PathLike,
    *,
    seed: int,
    trial: int,
    begin: float,
    end: float,
) -> dict[str, Replay]:
    """Write a replay of the trial that `evaluate` runs under the same seed and trial number."""
    world = built.world
    if agents is None:
        agents = ["bold", next((model.agent for model in models_of(world).values()), "cautious")]
    _check(agents, trial, begin, end)
    (trial_seed,) = trial_seeds(seed, trial, trial + 1)
    require_writable(output)
    if not str(output).lower().endswith((".html", ".htm")):
        raise InputError(f"a replay is a web page: end {output} in .html")
    for agent in agents:
        check_agent(agent, world)

    strategies = {agent: strategy_for(agent, world) for agent in agents}
    replays = _record_all(world, strategies, trial_seed, begin, end)
    about = {"world": built.name, "seed": seed, "trial": trial}
    write_replay(output, replays, [*about.items(), *built.settings.items()])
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
    world: AnyWorld,
    strategies: Mapping[str, StrategyLike | Team],
    seed: int,
    begin: float,
    end: float,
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
        remedy = Give("begin", int(end) if end % 1 == 0 else end, "to see what follows")
        warnings.warn(Note(f"the page is full at time {end:.10g}", remedies=[remedy]), stacklevel=3)
    return replays
