"""A finite-state controller: a POMDP policy that needs no belief at run time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.policies.base import Description, Policy
from bdi_pomdp.policies.file import Arrays, Header
from bdi_pomdp.policies.wording import LONGEST_NAME, action_counts, counted, joined, shortened

# A larger controller is described and drawn only from its start outwards.
MAX_NODES = 12


class Controller(Policy):
    """Each node takes one action, and the observation that follows picks the next node.

    `node_actions[node]` indexes `actions`, and `successors[node][observation]` is a node.

    Attributes:
        observations: the observations' names.
        nodes: how many nodes there are. They are numbered from 0.
        start: the node to begin at.
        value: the controller's own expected return (or cost) from the model's start, if known.

    Example:
        >>> import bdi_pomdp as bp
        >>> wear, repair = [[0.9, 0.1], [0, 1]], [[1, 0], [1, 0]]
        >>> sounds = [[0.9, 0.1], [0.2, 0.8]]
        >>> model = bp.POMDP([wear, repair], [sounds, sounds], [[1, -1], [-2, -1]], 0.9)
        >>> controller = bp.solve(model).controller()
        >>> controller.kind, controller.actions, controller.observations
        ('controller', (0, 1), (0, 1))
    """

    kind = "controller"

    def __init__(
        self,
        actions: Sequence[Any],
        observations: Sequence[Any],
        node_actions: ArrayLike,
        successors: ArrayLike,
        start: int = 0,
        *,
        value: float | None = None,
        made_by: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(actions, made_by)
        self.observations = tuple(observations)
        self.nodes = nodes = int(np.size(node_actions))
        self.node_actions = indices("node_actions", node_actions, (nodes,), len(self.actions))
        self.successors = indices("successors", successors, (nodes, len(self.observations)), nodes)
        self.start = int(indices("start", start, (), nodes))
        self.value = None if value is None else float(value)
        if self.value is not None and not math.isfinite(self.value):
            raise InputError(f"value must be a finite number, not {value!r}")
        if len(set(self.observations)) < len(self.observations):
            raise InputError("two observations have the same name; give each its own")
        # A name that is itself a number takes precedence over a position.
        self._columns: dict[object, int] = {each: each for each in range(len(self.observations))}
        self._columns |= {name: column for column, name in enumerate(self.observations)}

    def action(self, node: int) -> Any:
        """What to do at a node.

        Args:
            node: `start`, or what `step` last returned.

        Returns:
            The action's name.

        Example:
            >>> wary = Controller(["run", "fix"], ["quiet", "noisy"], [0, 1], [[0, 1], [0, 0]])
            >>> wary.action(wary.start)
            'run'
        """
        return self.actions[self.node_actions.item(self._checked(node))]

    def step(self, node: int, observation: object) -> int:
        """Move on after an observation.

        Args:
            node: the node whose action was just taken.
            observation: what was then observed, by name or by index.

        Returns:
            The next node.

        Example:
            >>> wary = Controller(["run", "fix"], ["quiet", "noisy"], [0, 1], [[0, 1], [0, 0]])
            >>> wary.action(wary.step(wary.start, "noisy"))
            'fix'
        """
        try:
            column = self._columns[observation]
        except (KeyError, TypeError):
            raise InputError(unknown("observation", observation, self.observations)) from None
        return self.successors.item(self._checked(node), column)

    def describe(self) -> Description:
        lines = [
            f"A controller of {counted(self.nodes, 'node')}, over "
            f"{counted(len(self.actions), 'action')} and "
            f"{counted(len(self.observations), 'observation')}. It starts at node {self.start}."
        ]
        if self.value is not None:
            lines.append(f"Its exact value from the model's start is {self.value:.7g}.")
        shown = self.nearest(MAX_NODES)
        if hidden := self.nodes - len(shown):
            lines.append(f"Nodes by action: {action_counts(self.actions, self.node_actions)}.")
        for node in shown:
            rules = [f"{label} -> {target}" for target, label in self.arrows(node).items()]
            lines.append(f"  node {node}: {self.action(node)}, then {joined(rules, '; ', 4)}")
        if hidden:
            lines.append(f"  and {counted(hidden, 'more node')}")
        return Description(lines, {"nodes": self.nodes, "value": self.value})

    def measure(self) -> tuple[int, str]:
        return self.nodes, "nodes"

    def nearest(self, most: int) -> list[int]:
        """At most so many nodes, in breadth-first order from the start."""
        found = [self.start]
        for node in found:
            new = [each for each in self.observations_by_successor(node) if each not in found]
            found += new[: most - len(found)]
        return found

    def observations_by_successor(self, node: int) -> dict[int, list[str]]:
        grouped: dict[int, list[str]] = {}
        for seen, target in zip(self.observations, self.successors[node].tolist(), strict=True):
            grouped.setdefault(target, []).append(str(seen))
        return grouped

    def arrows(self, node: int) -> dict[int, str]:
        """A short label for each successor. The one that most observations lead to may be other."""
        successors = self.observations_by_successor(node)
        labels = {target: _label(seen) for target, seen in successors.items()}
        usual = max(successors, key=lambda target: len(successors[target]))
        if len(successors[usual]) > (1 if len(successors) == 1 else 2):
            del labels[usual]
            labels[usual] = "other" if labels else "any"
        return labels

    def _exported(self) -> tuple[Header, Arrays]:
        return {"observations": self.observations, "start": self.start}, self._pack()[1]

    def _exported_size(self) -> int:
        return self.successors.size

    def _checked(self, node: int) -> int:
        if not isinstance(node, int | np.integer) or not 0 <= node < self.nodes:
            raise InputError(f"node must be from 0 to {self.nodes - 1}, not {node!r}")
        return node

    def __repr__(self) -> str:
        return (
            f"<Controller: {self.nodes:,} nodes, {len(self.actions):,} actions, "
            f"{len(self.observations):,} observations>"
        )

    def _pack(self) -> tuple[Header, Arrays]:
        header = {"observations": self.observations, "start": self.start, "value": self.value}
        return header, {"node_actions": self.node_actions, "successors": self.successors}

    @classmethod
    def _unpack(cls, header: Header, arrays: Arrays) -> Self:
        return cls(
            header["actions"],
            header["observations"],
            arrays["node_actions"],
            arrays["successors"],
            header["start"],
            value=header["value"],
            made_by=header["made_by"],
        )


def _label(observations: Sequence[str]) -> str:
    """All the names if they fit on a line, and otherwise the first with a count of the rest."""
    if len(whole := ", ".join(map(shortened, observations))) <= LONGEST_NAME:
        return whole
    return f"{shortened(observations[0])} (+{len(observations) - 1})"


def indices(name: str, given: ArrayLike, shape: tuple[int, ...], limit: int) -> NDArray[np.int32]:
    """A read-only copy of whole numbers from 0 to `limit` - 1, in the stated shape."""
    array = np.asarray(given)
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}")
    if array.size == 0:
        raise InputError(f"{name} is empty; a policy needs at least one entry")
    if array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold whole numbers, not {array.dtype}")
    if (outside := (array < 0) | (array >= limit)).any():
        raise InputError(f"{name} must be from 0 to {limit - 1}, not {array[outside][0]}")
    array = array.astype(np.int32, order="C")
    array.flags.writeable = False
    return array
