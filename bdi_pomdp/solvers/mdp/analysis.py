"""What follows from a solution: its Q-values, its Markov chain, and its table."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.mdp_checks import Distribution, distribution
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Mask
from bdi_pomdp.solvers.mdp.stationary import class_chances, recurrent_classes, stationary

if TYPE_CHECKING:
    import pandas as pd

    from bdi_pomdp.solvers.solution import Solution


class Analysis:
    """Vectors here are over `model.pairs`, hidden end states included, in the user's own sense."""

    def __init__(self, solution: "Solution") -> None:
        if solution._model is None or solution._query is None:
            raise InputError("this solution has no model; use one that solve has returned")
        self.solution, self.model, self.query = solution, solution._model, solution._query
        self.pairs = self.model.pairs
        self.stops: Mask = self.padded(self.model.terminal, True)
        self._value_at_stop = np.zeros(self.pairs.size)
        if self.query.goal is not None:
            goal, avoid = self.query.targets()
            self.stops |= goal | avoid
            if self.query.is_chance:
                self._value_at_stop[goal] = 1.0
            else:
                self._value_at_stop[avoid] = self._worst
                self._value_at_stop[: self.model.n_states] = solution.values
                self._value_at_stop[goal] = 0.0

    def q_values(self, step: int) -> Values:
        model, pairs = self.model, self.pairs
        require_memory(8 * pairs.size * model.n_actions, "a table of Q-values", "use fewer actions")
        table = np.full((pairs.size, model.n_actions), self._worst)
        table[pairs.owners(), model.pair_actions] = self._scores(self._values_after(step))
        return table[: model.n_states]

    def chain(self, step: int) -> sparse.csr_array:
        """With the hidden end states. A state in which the run stops stays put."""
        self._refuse_cost_bound("there is no one chain over the states")
        size = self.pairs.size
        mixing = self._mixing(self._policy_at(step))
        mixing.data[np.repeat(self.stops, np.diff(mixing.indptr))] = 0.0
        rows = self.pairs.rows()
        by_row = mixing.data, self.pairs.row[mixing.indices], mixing.indptr
        moves = sparse.csr_array(by_row, (size, rows.shape[0])) @ rows
        if self.stops.any():
            moves = sparse.csr_array(moves + sparse.diags_array(self.stops, dtype=float))
        moves.eliminate_zeros()
        return moves.sorted_indices()

    def stationary_distribution(self, start: Distribution) -> Values:
        if self.solution.schedule is not None:
            raise InputError(
                "this solution's actions change along a run, so it has no stationary "
                "distribution; solve without a horizon or a cost bound"
            )
        model, chain = self.model, self.chain(0)
        classes, count = recurrent_classes(chain)
        given = model.start if start is None else distribution("start", start, model.state_names)
        if count > 1 and given is None:
            cause = (
                f"the chain has {count:,} recurrent classes, and was started in every state alike"
            )
            warnings.warn(Note(cause, remedies=[Give("start", "STATE")]), stacklevel=3)
        chances = (
            class_chances(chain, classes, self.first_states(start)) if count > 1 else np.ones(1)
        )
        shares = np.where(classes >= 0, chances[classes], 0.0)
        order = np.argsort(classes, kind="stable")
        bounds = np.searchsorted(classes[order], np.arange(count + 1))
        lasting = np.ones(len(shares))
        if model.pair_durations is not None:
            lasting = self._mixing(self.solution.policy) @ model.pair_durations
        for each in np.flatnonzero((np.diff(bounds) > 1) & (chances > 0)):
            members = order[bounds[each] : bounds[each + 1]]
            times = stationary(chain[members][:, members]) * lasting[members]
            shares[members] *= times / times.sum()
        shown, known = shares[: model.n_states], model.end_states >= 0
        np.add.at(shown, model.end_states[known], shares[model.n_states :][known])
        return shown

    def frame(self, with_q_values: bool) -> "pd.DataFrame":
        import pandas as pd

        solution, model, size = self.solution, self.model, self.model.n_states
        choices = solution.policy if solution.schedule is None else solution.schedule
        require_memory(64 * choices.size, "this table", "read the solution's arrays instead")
        index = pd.Index(list(model.state_names), name="state", tupleize_cols=False)
        if not model.state_names.given:
            index = pd.RangeIndex(size, name="state")
        levels = [] if self.query.horizon is None else [pd.RangeIndex(len(choices), name="step")]
        if solution.cost_unit is not None:
            levels.append(pd.Index(np.arange(choices.shape[-2]) * solution.cost_unit, name="spent"))
        values = np.full(choices.shape, np.nan).reshape(-1, size)
        if self.query.horizon is not None and solution.cost_unit is None:
            for step, later in self._backward():
                values[step : step + 1] = later[:size]
        values[0] = solution.values
        columns = {"action": named(model.action_names, choices.ravel()), "value": values.ravel()}
        if solution.bias is not None:
            columns["bias"] = solution.bias
        if with_q_values:
            table = self._all_q_values(len(values))
            columns |= {f"q_{name}": table[:, at] for at, name in enumerate(model.action_names)}
        return pd.DataFrame(
            columns, pd.MultiIndex.from_product([*levels, index]) if levels else index
        )

    def first_states(self, start: Distribution) -> Values:
        """As given, or else the model's start, or else every state alike."""
        model = self.model
        chances = model.start if start is None else distribution("start", start, model.state_names)
        return self.padded(
            np.full(model.n_states, 1 / model.n_states) if chances is None else chances, 0
        )

    def padded(self, of_states: np.ndarray, fill: float) -> np.ndarray:
        return np.pad(of_states, (0, self.pairs.size - len(of_states)), constant_values=fill)

    @property
    def _worst(self) -> float:
        return np.inf if self.query.minimize else -np.inf

    def _all_q_values(self, steps: int) -> Values:
        if self.query.horizon is None or self.query.cost_bound is not None:
            return self.q_values(0)
        table = np.full((steps, self.pairs.size, self.model.n_actions), self._worst)
        owners = self.pairs.owners()
        for step, later in self._backward():
            if step:
                table[step - 1, owners, self.model.pair_actions] = self._scores(later)
        return table[:, : self.model.n_states].reshape(-1, self.model.n_actions)

    def _scores(self, later: Values) -> Values:
        """Each pair's Q-value, given the values that follow it."""
        pairs, repeats = self.pairs, np.diff(self.pairs.first_pair)
        scores, reward = (
            pairs.expect(later),
            0.0 - pairs.reward if self.model.costs else pairs.reward,
        )
        if self.query.objective == "average":
            lasting = 1.0 if self.model.pair_durations is None else self.model.pair_durations
            return (
                scores + reward - np.repeat(self.padded(self.solution.values, 0), repeats) * lasting
            )
        if not self.query.is_chance:
            scores = reward + pairs.discount * scores
        return np.where(
            np.repeat(self.stops, repeats), np.repeat(self._value_at_stop, repeats), scores
        )

    def _values_after(self, step: int) -> Values:
        self._refuse_cost_bound("there is no one table of Q-values")
        if self.query.horizon is not None:
            step = Names("step", self.query.horizon).number(step)
            return next(values for before, values in self._backward() if before == step + 1)
        values = self.solution.bias if self.query.objective == "average" else self.solution.values
        if values is None:
            raise InputError(
                "Q-values under average reward need the bias, which a model with several end "
                "components lacks; solve it with a discount near 1"
            )
        return np.r_[values, self._value_at_stop[len(values) :]]

    def _backward(self) -> Iterator[tuple[int, Values]]:
        """Each step and the values before it, from the horizon down to step 1."""
        assert self.query.horizon is not None
        last = self.solution._terminal_values
        values = np.where(self.stops, self._value_at_stop, 0.0 if last is None else last)
        for step in range(self.query.horizon, 0, -1):
            yield step, values
            values = self._mixing(self._policy_at(step - 1)) @ self._scores(values)

    def _policy_at(self, step: int) -> Choices:
        schedule = self.solution.schedule
        return (
            self.solution.policy
            if schedule is None
            else schedule[Names("step", len(schedule)).number(step)]
        )

    def _mixing(self, policy: Choices) -> sparse.csr_array:
        """The chance with which each state takes each pair."""
        pairs, chances = self.pairs, self.solution._pair_chances
        shape = pairs.size, len(pairs.row)
        if chances is not None:
            mixing = sparse.csr_array(
                (chances.copy(), np.arange(shape[1]), pairs.first_pair), shape
            )
            mixing.eliminate_zeros()
            return mixing
        chosen = pairs_taken(pairs.first_pair, self.model.pair_actions, self.padded(policy, 0))
        return sparse.csr_array((np.ones(pairs.size), chosen, np.arange(pairs.size + 1)), shape)

    def _refuse_cost_bound(self, consequence: str) -> None:
        if self.query.cost_bound is not None:
            raise InputError(
                f"under a cost bound, actions depend on the cost so far, so {consequence}; use "
                "to_frame or simulate"
            )


def start_bounds(solution: "Solution") -> tuple[float, float]:
    """Bounds on the value at the model's start, or else on its mean over the states."""
    model, query = solution._model, solution._query
    assert model is not None and query is not None
    chances = np.full(model.n_states, 1 / model.n_states) if model.start is None else model.start
    starts = np.flatnonzero(chances)
    values, errors = solution.values[starts], solution.state_errors[starts]
    lower, upper = -np.inf, np.inf
    if np.isfinite(errors).all():
        over = model.question and model.question.over_starts
        pick = {"min": np.min, "max": np.max}.get(over or "", chances[starts].dot)
        lower, upper = float(pick(values - errors)), float(pick(values + errors))
    return (max(lower, 0.0), min(upper, 1.0)) if query.is_chance else (lower, upper)


def pairs_taken(first_pair: Choices, pair_actions: Choices, policy: Choices) -> Choices:
    """Each state's pair for its action, by a binary search in all the states at once."""
    low, high = first_pair[:-1].astype(np.int64), first_pair[1:].astype(np.int64) - 1
    for _ in range(int((high - low).max()).bit_length()):
        middle = (low + high) // 2
        beyond = (pair_actions[middle] < policy) & (low < high)
        low, high = np.where(beyond, middle + 1, low), np.where(beyond, high, middle)
    return low


def named(names: Names, numbers: Choices) -> np.ndarray:
    """The name of each number. Only the names that occur are spelt out."""
    if not names.given:
        return numbers
    used, places = np.unique(numbers, return_inverse=True)
    found = [None if number < 0 else names[number] for number in used.tolist()]
    whole = all(type(name) is int for name in found)
    return np.fromiter(found, np.int64 if whole else object, len(found))[places]
