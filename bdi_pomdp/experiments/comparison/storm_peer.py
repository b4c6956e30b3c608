"""Storm as a peer: the same model and question in its terms, under its sound settings."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.formats.storm.library import StormObject, stormpy
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Mask
from bdi_pomdp.solvers.mdp.query import Query, checked_query

METHODS = (
    "optimistic-value-iteration",
    "sound-value-iteration",
    "interval-iteration",
    "topological",
)


def prepare_storm(
    model: MDP, method: str, tolerance: float
) -> Callable[[], tuple[Values, None, float]]:
    """Storm is asked for no policy, and tells no iterations.

    Under a cost bound it answers for the start alone.
    """
    storm, query = stormpy(), checked_query(model, {})
    pairs, size = model.pairs, model.n_states
    reward = 0.0 - pairs.reward if model.costs else pairs.reward
    discount = np.ones(1) if query.is_chance else pairs.discount
    # Storm wants rewards of 0 or more. Under one discount and no goal, any rewards can be shifted.
    sign, shift = -1.0 if reward.max() <= 0 and reward.min() < 0 else 1.0, 0.0
    if query.goal is None and query.horizon is None and len(discount) == 1 and discount[0] < 1:
        sign, shift = 1.0, 0.0 if query.relative else min(0.0, reward.min())
    reward, minimize = sign * reward - shift, query.minimize != (sign < 0 and not query.is_chance)
    if reward.min() < 0 and not query.is_chance:
        raise InputError("Storm takes no rewards of both signs here")

    start = 0 if model.start is None else int(model.start.argmax())
    built = _storm_model(model, query, reward, discount, start)
    formula = storm.parse_property(
        _formula(query, "min" if minimize else "max", discount.max() < 1)
    )
    environment = storm.environments.sound()
    settings = environment.solver().min_max()
    settings.method = getattr(storm.environments.MinMaxMethod, method.upper().replace("-", "_"))
    settings.precision = type(settings.precision)(tolerance)
    settings.relative_termination_criterion = query.relative
    start_only = query.cost_bound is not None

    def solve() -> tuple[Values, None, float]:
        result = storm.model_checking(
            built, formula, only_initial_states=start_only, environment=environment
        )
        if start_only:
            return (
                np.where(np.arange(size) == start, result.get_value(start), np.nan),
                None,
                math.nan,
            )
        values = np.array(result.get_finite_value_vector(), float)[:size]
        if query.is_chance:
            return values, None, math.nan
        return sign * (values + (shift / (1 - discount[0]) if shift else 0.0)), None, math.nan

    return solve


def _formula(query: Query, best: str, discounted: bool) -> str:
    if not query.is_chance:
        if query.horizon is not None:
            return f"R{best}=? [C<={query.horizon}]"
        return f'R{best}=? [F "goal"]' if discounted or query.goal is not None else f"R{best}=? [C]"
    low, high = query.cost_bound or (0, math.inf)
    bounds = [f'{{"cost"}}>={low:.17g}'] * (low > 0) + [f'{{"cost"}}<={high:.17g}'] * (
        high < math.inf
    )
    if query.horizon is not None:
        bounds.append(f"<={query.horizon}")
    return f'P{best}=? [F{",".join(bounds)} "goal"]'


def _storm_model(
    model: MDP, query: Query, reward: Values, discount: Values, start: int
) -> StormObject:
    """With one more state, a goal, to which a discount leads. Where a run stops, it stays put."""
    storm, pairs = stormpy(), model.pairs
    size, owners = pairs.size + 1, np.append(pairs.owners(), pairs.size)
    nowhere = np.zeros(pairs.size, bool)
    goal, avoid = (nowhere, nowhere) if query.goal is None else query.targets()
    passable = query.cost_bound is not None and query.cost_bound[0] > 0
    stays = np.append(avoid if passable else goal | avoid, True)[owners]
    going_on = np.where(stays, 0.0, np.append(np.broadcast_to(discount, len(reward)), 0.0))
    moves = pairs.rows()[pairs.row]
    moves.resize(len(owners), size)
    rest = 1 - going_on, (np.arange(len(owners)), np.where(stays, owners, size - 1))
    matrix = sparse.diags_array(going_on) @ moves + sparse.csr_array(rest, moves.shape)
    matrix.eliminate_zeros()
    cells = matrix.sorted_indices().tocoo()
    builder = storm.datastructures.SparseMatrixBuilder[float](
        rows=len(owners),
        columns=size,
        entries=cells.nnz,
        has_custom_row_grouping=True,
        row_groups=size,
    )
    builder.add_next_values(
        *(each.tolist() for each in (*cells.coords, cells.data, pairs.first_pair))
    )

    labeling = storm.models.StateLabeling(size)
    labels: dict[str, Mask] = {"init": np.arange(size) == start, "goal": np.append(goal, True)}
    for name, mask in labels.items():
        labeling.add_label(name)
        labeling.set_states(
            name, storm.datastructures.BitVector(size, np.flatnonzero(mask).tolist())
        )
    earned = np.where(stays, 0.0, np.append(reward, 0.0)).tolist()
    structure = storm.models.SparseRewardModel[float](optional_state_action_reward_vector=earned)
    parts = storm.models.SparseModelComponents[float](
        builder.build(), labeling, {"cost": structure}
    )
    return storm.models.SparseMdp[float](parts)
