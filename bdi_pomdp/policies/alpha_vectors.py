"""A POMDP policy as alpha vectors: at belief b, take the action of the α that maximises α·b."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.policies.base import Description, Policy
from bdi_pomdp.policies.controller import indices
from bdi_pomdp.policies.file import Arrays, Header
from bdi_pomdp.policies.wording import action_counts, counted

_LARGEST_INDEX = 2**31 - 1
_MAX_GROUPS = 5_000_000


class Masked(NamedTuple):
    """Vectors in groups, each stored only on its own states and equal to `floor` elsewhere.

    A group is a pair: its states, and its vectors as [vector][state of the group].
    """

    groups: Sequence[tuple[NDArray[np.integer], NDArray[np.float64]]]
    state_count: int
    floor: float


class AlphaVectors(Policy):
    """`vectors[vector][state]`, always as rewards, with an index into `actions` for each.

    With `costs`, the vectors hold negated costs and `value` turns them back. A policy for a
    finite horizon has `steps_left`, which says at which step each vector applies.

    Example:
        >>> import bdi_pomdp as bp
        >>> wear, repair = [[0.9, 0.1], [0, 1]], [[1, 0], [1, 0]]
        >>> sounds = [[0.9, 0.1], [0.2, 0.8]]
        >>> model = bp.POMDP([wear, repair], [sounds, sounds], [[1, -1], [-2, -1]], 0.9)
        >>> vectors = bp.solve(model).policy
        >>> vectors.action([1, 0]), vectors.action([0, 1])
        (0, 1)
    """

    kind = "alpha-vectors"

    def __init__(
        self,
        actions: Sequence[Any],
        vectors: ArrayLike | Masked,
        vector_actions: ArrayLike,
        *,
        states: Sequence[Any] | None = None,
        costs: bool = False,
        steps_left: ArrayLike | None = None,
        made_by: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(actions, made_by)
        self._groups, self.state_count, self._floor = _validated(vectors)
        shape = (sum(len(values) for _, values in self._groups),)
        self.vector_actions = indices("vector_actions", vector_actions, shape, len(self.actions))
        self.states = None if states is None else tuple(states)
        if self.states is not None and len(self.states) != self.state_count:
            raise InputError(
                f"states has {len(self.states)} names, but a vector has {self.state_count} values"
            )
        self.costs = bool(costs)
        self.steps_left = (
            None if steps_left is None else indices("steps_left", steps_left, shape, _LARGEST_INDEX)
        )
        self.horizon = None if self.steps_left is None else int(self.steps_left.max())

    def __len__(self) -> int:
        return len(self.vector_actions)

    @property
    def vectors(self) -> NDArray[np.float64]:
        """Every vector in full, as [vector][state]. `rows` gives them one at a time."""
        size = 8 * len(self) * self.state_count
        require_memory(size, "the array of vectors", "take them one at a time from rows()")
        return np.fromiter(self.rows(), np.dtype((np.float64, (self.state_count,))), len(self))

    def rows(self) -> Iterator[NDArray[np.float64]]:
        """Each vector in full, in order."""
        for states, values in self._groups:
            for stored in values:
                row = np.full(self.state_count, self._floor)
                row[states] = stored
                yield row

    def best(self, belief: ArrayLike, steps_left: int | None = None) -> int:
        """The index of the best vector at a belief. `steps_left` defaults to the horizon."""
        return int(self._scores(belief, steps_left).argmax())

    def action(self, belief: ArrayLike, steps_left: int | None = None) -> Any:
        """What to do at a belief.

        Args:
            belief: a probability for each state.
            steps_left: over a finite horizon, the steps still to take. By default, all of them.

        Returns:
            The action's name.

        Example:
            >>> vectors = AlphaVectors(["run", "fix"], [[4, 0], [3, 3]], [0, 1])
            >>> vectors.action([0.5, 0.5])
            'fix'
        """
        return self.actions[self.vector_actions[self.best(belief, steps_left)]]

    def value(self, belief: ArrayLike, steps_left: int | None = None) -> float:
        """What a belief is worth.

        Args:
            belief: a probability for each state.
            steps_left: over a finite horizon, the steps still to take. By default, all of them.

        Returns:
            The best vector's expectation: a return, or a cost if the model had costs.

        Example:
            >>> vectors = AlphaVectors(["run", "fix"], [[4, 0], [3, 3]], [0, 1])
            >>> vectors.value([0.5, 0.5])
            3.0
        """
        value = float(self._scores(belief, steps_left).max())
        return 0.0 - value if self.costs else value

    def describe(self) -> Description:
        horizon = f", for a horizon of {counted(self.horizon, 'step')}" if self.horizon else ""
        lines = [
            f"{counted(len(self), 'alpha vector')} over {counted(self.state_count, 'state')}"
            f"{horizon}. At a belief, the vector with the greatest expectation names the action.",
            f"Vectors by action: {action_counts(self.actions, self.vector_actions)}.",
        ]
        if self.state_count == 2:
            step = " at the first step" if self.horizon else ""
            lines.append(f"By the probability of state {(self.states or range(2))[1]}{step}:")
            for (first, action), (end, _) in pairwise([*self._action_ranges(), (1.0, None)]):
                lines.append(f"  {first:.4f} to {end:.4f}: {action}")
        return Description(lines, {"vectors": len(self)})

    def measure(self) -> tuple[int, str]:
        return len(self), "vectors"

    def _action_ranges(self) -> Iterator[tuple[float, object]]:
        """With two states, each chance of the second at which the best action changes."""
        due = slice(None) if self.steps_left is None else self.steps_left == self.horizon
        vectors, actions = self.vectors[due], self.vector_actions[due]
        heights, slopes = vectors[:, 0], vectors[:, 1] - vectors[:, 0]
        best, place, last = np.lexsort((slopes, heights))[-1], 0.0, None
        while place < 1:
            if actions[best] != last:
                last = actions[best]
                yield max(0.0, place), self.actions[last]
            steeper = np.flatnonzero(slopes > slopes[best])
            if not len(steeper):
                return
            crossings = (heights[best] - heights[steeper]) / (slopes[steeper] - slopes[best])
            first = np.lexsort((-slopes[steeper], crossings))[0]
            best, place = steeper[first], float(crossings[first])

    def _exported(self) -> tuple[Header, Arrays]:
        steps = None if self.steps_left is None else self.steps_left.tolist()
        header = {"states": self.states, "costs": self.costs, "steps_left": steps}
        return header, {"vector_actions": self.vector_actions, "vectors": self.vectors}

    def _exported_size(self) -> int:
        return len(self) * self.state_count

    def _scores(self, belief: ArrayLike, steps_left: int | None) -> NDArray[np.float64]:
        weights = self._belief(belief)
        support = np.count_nonzero(weights)
        parts = []
        for states, values in self._groups:
            inside = weights[states]
            held = np.count_nonzero(inside)
            outside = 0.0 if held == support else self._floor * (1 - inside.sum())
            parts.append(values @ inside + outside if held else np.full(len(values), outside))
        scores = np.concatenate(parts)
        if self.steps_left is None:
            return scores
        applies = self.steps_left == (self.horizon if steps_left is None else steps_left)
        if not applies.any():
            raise InputError(f"steps_left must be from 1 to {self.horizon}, not {steps_left!r}")
        return np.where(applies, scores, -np.inf)

    def _belief(self, belief: ArrayLike) -> NDArray[np.float64]:
        weights = _numbers("belief", belief)
        if weights.shape != (self.state_count,):
            raise InputError(
                f"belief must hold one probability for each of {self.state_count} states, "
                f"not shape {weights.shape}"
            )
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-4:
            raise InputError(
                f"belief must be probabilities that sum to 1; these sum to {weights.sum():g} "
                f"and the least is {weights.min():g}"
            )
        return weights / weights.sum()

    def __repr__(self) -> str:
        return f"<AlphaVectors: {len(self):,} vectors over {self.state_count:,} states>"

    def _pack(self) -> tuple[Header, Arrays]:
        header = {
            "states": self.states,
            "state_count": self.state_count,
            "floor": self._floor,
            "costs": self.costs,
        }
        arrays: dict[str, NDArray[Any]] = {
            "vector_actions": self.vector_actions,
            "group_shapes": np.array([values.shape for _, values in self._groups], np.int64),
            "group_states": np.concatenate([states for states, _ in self._groups]),
            "values": np.concatenate([values.ravel() for _, values in self._groups]),
        }
        if self.steps_left is not None:
            arrays["steps_left"] = self.steps_left
        return header, arrays

    @classmethod
    def _unpack(cls, header: Header, arrays: Arrays) -> Self:
        shapes = arrays["group_shapes"]
        if len(shapes) > _MAX_GROUPS:
            raise InputError(f"it has over {_MAX_GROUPS:,} groups of vectors, the limit")
        states = np.split(arrays["group_states"], shapes[:-1, 1].cumsum())
        values = np.split(arrays["values"], shapes[:-1].prod(axis=1).cumsum())
        groups = [
            (members, flat.reshape(shape))
            for members, flat, shape in zip(states, values, shapes, strict=True)
        ]
        return cls(
            header["actions"],
            Masked(groups, header["state_count"], header["floor"]),
            arrays["vector_actions"],
            states=header["states"],
            costs=header["costs"],
            steps_left=arrays.get("steps_left"),
            made_by=header["made_by"],
        )


def _validated(vectors: ArrayLike | Masked) -> Masked:
    if not isinstance(vectors, Masked):
        values = _numbers("vectors", vectors)
        if values.ndim != 2 or values.size == 0:
            raise InputError(f"vectors must be [vector][state], not shape {values.shape}")
        return Masked([(np.arange(values.shape[1], dtype=np.int32), values)], values.shape[1], 0.0)
    state_count = int(indices("state_count", vectors.state_count, (), _LARGEST_INDEX))
    groups = []
    for members, stored in vectors.groups:
        values = _numbers("vectors", stored)
        if values.ndim != 2:
            raise InputError(f"vectors must be [vector][state], not shape {values.shape}")
        groups.append((indices("states", members, values.shape[1:], state_count), values))
    return Masked(groups, state_count, float(_numbers("floor", vectors.floor)))


def _numbers(name: str, given: ArrayLike) -> NDArray[np.float64]:
    try:
        array = np.array(given, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, not {array[~np.isfinite(array)][0]}")
    array.flags.writeable = False
    return array
