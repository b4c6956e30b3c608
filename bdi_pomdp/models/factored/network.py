"""A factored POMDP as a Bayesian network of one step, run on many rows at once.

A state's *code* is its variables' values read as digits. Fully observed variables come first, so
the code is `observed * hidden_count + hidden`, as in SARSOP.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.factored.factors import Column, Factor, Numbers, Variable

MAX_OUTCOMES = 10**8
Weights = float | NDArray[np.float64]
Known = dict[int, Column]
_Taken = TypeVar("_Taken")


class Outcomes(NamedTuple):
    """Row i came from the row `origins[i]` that was given, with the chance `chances[i]`.

    A variable that kept its value is `known` by the very same object in both time slices.
    """

    known: Known
    origins: Numbers
    chances: Weights


@dataclass(frozen=True, eq=False)
class Network:
    """Tuples of numbers index `variables`. The first `observed` state variables are fully observed.

    Factors come in waves, each of which depends only on those before. `names` are the state
    variables' names, which serve for both time slices.
    """

    source: str
    variables: Sequence[Variable]
    names: Sequence[str]
    actions: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    observed: int
    sensors: tuple[int, ...]
    start: Sequence[Sequence[Factor]] = ()
    transitions: Sequence[Sequence[Factor]] = ()
    observations: Sequence[Sequence[Factor]] = ()
    rewards: Sequence[Factor] = ()
    _persistent: dict[tuple[Factor, int], bool] = field(default_factory=dict, init=False)

    @property
    def seen(self) -> tuple[int, ...]:
        """All that the agent observes after a step."""
        return self.after[: self.observed] + self.sensors

    @property
    def hidden_count(self) -> int:
        return self.count(self.before[self.observed :])

    def count(self, variables: Iterable[int]) -> int:
        """The number of these variables' joint values."""
        return math.prod(len(self.variables[each].values) for each in variables)

    def digits(self, variables: Sequence[int], codes: Column) -> Known:
        """Each variable's value in these joint values."""
        known = {}
        for variable in reversed(variables):
            size = len(self.variables[variable].values)
            rest = codes // size
            known[variable], codes = codes - rest * size, rest
        return known

    def codes(self, variables: Sequence[int], known: Known) -> Column:
        """The inverse of `digits`."""
        codes: Column = 0
        for variable in variables:
            codes = codes * len(self.variables[variable].values) + known[variable]
        return codes

    def next_codes(self, codes: Numbers, step: Outcomes) -> Numbers:
        """The states that a step from these leads to. Most variables stay, and cost nothing."""
        result, stride = codes[step.origins], 1
        for old, new in zip(self.before[::-1], self.after[::-1], strict=True):
            if step.known[new] is not step.known[old]:
                result += (step.known[new] - step.known[old]) * stride
            stride *= len(self.variables[old].values)
        return result

    def outcomes(
        self,
        waves: Sequence[Sequence[Factor]],
        known: Known,
        count: int,
        needed: NDArray[np.bool_] | None = None,
    ) -> Outcomes:
        """Every way to give the factors' targets values, in each of `count` rows.

        A table may leave out the rows that are not `needed`.
        """
        found = Outcomes(dict(known), np.arange(count, dtype=np.int32), 1.0)
        for wave in waves:
            found = self._extended(found, wave, needed)
        return found

    def mean_rewards(self, known: Known, count: int) -> Weights:
        """The reward in each row, averaged over the next states and observations."""
        total: Weights = 0.0
        for factor in self.rewards:
            node = factor.narrowed(known)
            if not (later := set(factor.depends_on(node)) - known.keys()):
                total = total + factor.weights[factor.rows[factor.leaves(node, known)]]
                continue
            sensed = self.observations if later & set(self.sensors) else ()
            step = self.outcomes([*self.transitions, *sensed], known, count)
            paid = step.chances * factor.weights[factor.rows[factor.leaves(node, step.known)]]
            total = np.add(
                total, np.bincount(step.origins, np.full(len(step.origins), paid)), dtype=float
            )
        return total

    def reward_range(self) -> tuple[float, float]:
        """No reward is below the first, or above the second."""
        tables = [factor.weights for factor in self.rewards]
        return float(sum(map(np.min, tables))), float(sum(map(np.max, tables)))

    def _extended(
        self, found: Outcomes, wave: Sequence[Factor], needed: NDArray[np.bool_] | None
    ) -> Outcomes:
        known, origins, chances = found
        drawn, staying, ways = [], [], np.ones(())
        for factor in wave:
            node = factor.narrowed(known)
            if self._persists(factor, node):
                staying.append(factor.targets[0])
                continue
            leaves = factor.leaves(node, known)
            if (absent := factor.missing[leaves]).any():
                self._require_rows(factor, known, absent & (needed is None or needed[origins]))
            first = factor.rows[leaves]
            lengths = factor.rows[leaves + 1] - first
            drawn.append((factor, first, lengths))
            ways = ways * lengths
        if branching := ways.max() > 1:
            sources, ranks = self._branches(np.broadcast_to(ways, len(origins)), len(known))
            copies = {id(each): _taken(each, sources) for each in known.values()}
            known = {variable: copies[id(each)] for variable, each in known.items()}
            origins, chances = origins[sources], _taken(chances, sources)
        for factor, entries, lengths in reversed(drawn):
            if branching:
                entries = _taken(entries, sources)
            if lengths.max() > 1:
                ranks, rank = np.divmod(ranks, _taken(lengths, sources))
                entries = entries + rank
                chances = chances * factor.weights[entries]
            joint = factor.outcomes[entries]
            joint = joint if joint.ndim else int(joint)
            single = len(factor.targets) == 1
            known |= {factor.targets[0]: joint} if single else self.digits(factor.targets, joint)
        for variable in staying:
            known[variable] = known[self.before[self.after.index(variable)]]
        return Outcomes(known, origins, chances)

    def _branches(self, ways: NDArray[np.float64], columns: int) -> tuple[Numbers, Numbers]:
        """Each row's number, once for each of its ways; and which of its ways each copy is."""
        if (total := ways.sum()) > MAX_OUTCOMES:
            raise InputError(
                f"{self.source}: the start or one action has over {MAX_OUTCOMES:,} outcomes, the "
                "limit; use a smaller model"
            )
        require_memory(total * (40 + 4 * columns), f"reading {self.source}", "use a smaller model")
        counts = ways.astype(np.int32)
        sources = np.repeat(np.arange(len(counts)), counts)
        starts = counts.cumsum(dtype=np.int32) - counts
        return sources, np.arange(len(sources), dtype=np.int32) - starts[sources]

    def _persists(self, factor: Factor, node: int) -> bool:
        if (factor, node) not in self._persistent:
            old = dict(zip(self.after, self.before, strict=True)).get(factor.targets[0])
            stays = old is not None and factor.copies(node, old, self.count([old]))
            self._persistent[factor, node] = stays
        return self._persistent[factor, node]

    def _require_rows(self, factor: Factor, known: Known, absent: NDArray[np.bool_]) -> None:
        if absent.any():
            row = {each: int(_taken(known[each], absent.argmax())) for each in factor.parents}
            raise InputError(
                f"{factor.source}{self.condition(row)} sum to 0; add some that sum to 1"
            )

    def condition(self, values: dict[int, int]) -> str:
        """Words such as " given action=west, rover_0=s1", for a message."""
        pairs = (
            f"{self.variables[each].name}={self.variables[each].values[value]}"
            for each, value in values.items()
        )
        return f" given {', '.join(pairs)}" if values else ""


def _taken(column: _Taken, rows: Numbers | np.intp) -> _Taken:
    return cast(_Taken, column[rows]) if isinstance(column, np.ndarray) and column.ndim else column
