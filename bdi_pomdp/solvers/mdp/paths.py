"""Simulate an MDP under a solution's policy."""

from typing import TYPE_CHECKING

import numpy as np

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.mdp_checks import Distribution
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Mask, Pairs
from bdi_pomdp.solvers.mdp.analysis import Analysis, named

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 10**8


def simulate(
    analysis: Analysis, steps: int | None, trials: int, start: Distribution, seed: int
) -> "pd.DataFrame":
    """As `Solution.simulate`."""
    import pandas as pd

    solution, model, query, pairs = (
        analysis.solution,
        analysis.model,
        analysis.query,
        analysis.pairs,
    )
    if steps is None and query.horizon is None:
        raise InputError("a path needs a greatest length", remedies=[Give("steps", "N")])
    steps = query.horizon or 0 if steps is None else whole_number("steps", steps, 1, query.horizon)
    trials = whole_number("trials", trials)
    if steps * trials > MAX_ROWS:
        raise InputError(f"steps × trials is over the limit of {MAX_ROWS:,}; ask for fewer")
    require_memory(100 * steps * trials, "this simulation", "ask for fewer steps or trials")
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    starts = generator.choice(pairs.size, trials, p=analysis.first_states(start))

    choices = solution.policy if solution.schedule is None else solution.schedule
    levels = 1 if solution.cost_unit is None else choices.shape[-2]
    choices = np.ascontiguousarray(choices, np.int32).reshape(-1, levels, model.n_states)
    chances = np.zeros(0) if solution._pair_chances is None else solution._pair_chances
    low, high = query.cost_bound or (0.0, np.inf)
    # Under a least cost, a goal that is reached too early is passed through.
    passed = query.targets()[0] if low else np.zeros(pairs.size, bool)
    passed = passed & ~analysis.padded(model.terminal, True)
    rows = np.empty((steps * trials, 5), np.int32)
    policy = choices, model.pair_actions.astype(np.int32), chances, solution.cost_unit or np.inf
    count = _walk(pairs, policy, (analysis.stops, passed, low, high), starts, generator, rows)
    trial, step, state, pair, following = rows[:count].T

    following = np.r_[np.arange(model.n_states), model.end_states][following]
    table = {
        "trial": trial,
        "step": step,
        "state": named(model.state_names, state),
        "action": named(model.action_names, model.pair_actions[pair]),
        "next_state": named(model.state_names, following),
    }
    if model.has_rewards:
        reward = pairs.reward[pair]
        table |= {"cost": 0.0 - reward} if model.costs else {"reward": reward}
    if model.pair_durations is not None:
        table["duration"] = model.pair_durations[pair]
    return pd.DataFrame(table)


@kernel()
def _walk(
    pairs: Pairs,
    policy: tuple[Choices, Choices, Values, float],
    ending: tuple[Mask, Mask, float, float],
    starts: Choices,
    generator: np.random.Generator,
    rows: Choices,
) -> int:
    """Fill `rows` with trial, step, state, pair and next state, and return how many there are."""
    (choices, pair_actions, chances, cost_unit), (stops, passed, low, high) = policy, ending
    count = 0
    for trial in range(len(starts)):
        state, spent = np.int64(starts[trial]), 0.0
        for step in range(len(rows) // len(starts)):
            early = passed[state] and spent < low * (1 - 1e-12)
            if (stops[state] and not early) or spent > high * (1 + 1e-12):
                break
            first, end = np.int64(pairs.first_pair[state]), np.int64(pairs.first_pair[state + 1])
            if len(chances):
                pair = _draw(chances, first, end, generator.random())
            else:
                level = round(min(spent / cost_unit, choices.shape[1] - 1))
                action = choices[min(step, len(choices) - 1), level, state]
                pair = min(first + np.searchsorted(pair_actions[first:end], action), end - 1)
            row = pairs.row[pair]
            first, end = np.int64(pairs.first_entry[row]), np.int64(pairs.first_entry[row + 1])
            following = pairs.successor[_draw(pairs.probability, first, end, generator.random())]
            rows[count, 0], rows[count, 1], rows[count, 2] = trial, step, state
            rows[count, 3], rows[count, 4] = pair, following
            count, state = count + 1, np.int64(following)
            spent -= pairs.reward[pair] if cost_unit < np.inf else 0.0
    return count


@kernel()
def _draw(chances: Values, first: np.int64, end: np.int64, uniform: float) -> np.int64:
    """The place at which the chances from `first` add up to more than `uniform`."""
    last = first
    for place in range(first, end):
        last = np.int64(place) if chances[place] else last
        uniform -= chances[place]
        if uniform < 0:
            break
    return last
