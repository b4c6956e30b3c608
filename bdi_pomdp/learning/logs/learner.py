"""Learn a table from logs. With no simulator to try it in, the gain is only an estimate."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.learned import CUT, ENDED, FINISHED
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.formats.logs.reader import Labels, Logs
from bdi_pomdp.learning.estimation import spaces
from bdi_pomdp.learning.estimation.experience import Steps, Tally
from bdi_pomdp.learning.estimation.model import Choices, EstimatedModel
from bdi_pomdp.learning.logs.coverage import Coverage
from bdi_pomdp.learning.logs.gain import estimate_gain
from bdi_pomdp.learning.verdict import Gain, Learned
from bdi_pomdp.policies import tree as trees
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.features import Binned
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table

BASELINE = "the logged behaviour"
ENDS = {None: ENDED, "goal": FINISHED, "limit": CUT}
# Standard errors by which a change must win.
CONFIDENCE = 2.0
_FALLBACK_LEAVES = 16
_LEAST_ROWS_FOR_A_GAIN = 100
# With more of the decisions than this against their state's usual choice, something else decided.
_UNEXPLAINED = 0.15


def learn_from_logs(
    logs: Logs, edges: Mapping[str, Any], ends: str | None, progress: ShowProgress
) -> Learned:
    if ends not in ENDS:
        raise InputError(f"ends should be goal or limit, not {ends!r}")
    progress(0.4, "counting")
    space, states = _states(logs, edges)
    steps = _steps(logs, states, ENDS[ends])
    tally = Tally.from_steps(steps)
    tries = tally.tries(space.size)
    visits, usual = tries.sum(axis=1), tries.argmax(axis=1)
    met = np.flatnonzero(visits)
    fallback = _fallback(space, tries)
    # One more state stands for all outside the space, as the model expects.
    baseline = np.append(trees.answers(fallback, space), 0).astype(np.uint8)
    baseline[met] = usual[met]
    if (unexplained := tries.min(axis=1).sum() / visits.sum()) > _UNEXPLAINED:
        message = (
            f"{unexplained:.0%} of the logged choices differ from the usual one in their state; "
            "unless that was chance, add what the agent went by, or the estimate will mislead"
        )
        warnings.warn(message, Note, stacklevel=2)

    def learner(model: EstimatedModel, steps: Steps) -> Choices:
        proposed = model.improve(baseline, CONFIDENCE)
        observed = model.observed_advantage(proposed, steps)
        refuted = observed.against(proposed[model.states], CONFIDENCE)
        refuted &= (proposed != baseline)[model.states]
        return model.improve(baseline, CONFIDENCE, refuted) if refuted.any() else proposed

    progress(0.5, "solving")
    choices = learner(EstimatedModel(tally), steps)
    progress(0.6, "estimating the gain")
    gain = Gain(0, -math.inf, math.inf)
    if len(steps.pairs) >= _LEAST_ROWS_FOR_A_GAIN:
        gain = estimate_gain(steps, learner)

    episodes, cut = (int(each.sum()) for each in (steps.successors < 0, steps.successors == CUT))
    changed = int(np.count_nonzero(choices != baseline))
    verdict = _verdict(gain, changed, logs.rewards.sum() / episodes)
    made_by = {"method": "logs", "decisions": len(states), "baseline": BASELINE}
    made_by |= {"verdict": verdict, "release": VERSION}
    table = Table.from_choices(
        space, META_ACTIONS, choices[:-1], made_by, fallback=fallback, visits=visits
    )
    return Learned(
        table, BASELINE, verdict, gain, coverage=Coverage.of(space, tries, episodes, cut)
    )


def _states(logs: Logs, edges: Mapping[str, Any]) -> tuple[StateSpace, NDArray[np.int32]]:
    columns = logs.features.items()
    values = {name: each.values if isinstance(each, Labels) else each for name, each in columns}
    space = spaces.state_space(spaces.features(values, edges))
    states = np.zeros(len(logs.rewards), np.int32)
    for feature, column in zip(space.features, logs.features.values(), strict=True):
        states *= feature.size
        if isinstance(column, Labels):
            states += np.array([feature.index(value) for value in column.values])[column.codes]
        elif isinstance(feature, Binned):
            states += np.searchsorted(feature.edges, column, side="right")
    return space, states


def _steps(logs: Logs, states: NDArray[np.int32], end: int) -> Steps:
    """The rows, episode by episode. Those of several episodes may have been interleaved."""
    in_order = (np.diff(logs.episodes) >= 0).all()
    order = slice(None) if in_order else np.argsort(logs.episodes, kind="stable")
    states, episodes = states[order], logs.episodes[order]
    successors = np.roll(states, -1)
    successors[np.append(episodes[1:] != episodes[:-1], True)] = end
    if len(states) >= _LEAST_ROWS_FOR_A_GAIN and (successors < 0).all():
        message = "every episode has one row, so nothing is learned of what a choice leads to"
        warnings.warn(message, Note, stacklevel=2)
    pairs = 2 * states + logs.deliberated[order]
    return Steps(pairs, successors, logs.rewards[order], logs.durations[order]).with_ends_inferred()


def _fallback(space: StateSpace, tries: NDArray[np.int64]) -> trees.Tree:
    """The logged behaviour as a tree, for states that the logs do not meet."""
    met = np.flatnonzero(tries.any(axis=1))
    margins = np.abs(tries[met, 1] - tries[met, 0])
    return trees.fit(space, met, tries[met].argmax(axis=1), margins, _FALLBACK_LEAVES)


def _verdict(gain: Gain, changed: int, logged: float) -> str:
    if not changed:
        return "The logs show no better choice in any state, so the table repeats the usual one."
    opening = (
        f"The table departs from the logged behaviour in {changed:,} state{'s' * (changed > 1)}."
    )
    if math.isinf(gain.high):
        return f"{opening} The logs are too short to estimate the gain."
    finding = "Try it before relying on it." if gain.low > 0 else "That shows no gain; log more."
    return (
        f"{opening} Its gain is an estimate, not a measurement: {gain} an episode, "
        f"on the logged {gain.shown(logged)}. {finding}"
    )
