"""A finite-state controller: a POMDP policy that needs no belief at run time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.file import Arrays, Header


class Controller(Policy):
    """Each node takes one action, and the observation that follows picks the next node.

    `node_actions[node]` indexes `actions`, and `successors[node][observation]` is a node.
    `value` is the controller's own expected return (or cost) from the model's start, if known.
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
        self._columns: dict[Any, int] = {each: each for each in range(len(self.observations))}
        self._columns |= {name: column for column, name in enumerate(self.observations)}

    def action(self, node: int) -> Any:
        """The name of the action that a node takes."""
        return self.actions[self.node_actions.item(self._checked(node))]

    def step(self, node: int, observation: Any) -> int:
        """The node that follows an observation, given by name or by index."""
        try:
            column = self._columns[observation]
        except (KeyError, TypeError):
            raise InputError(unknown("observation", observation, self.observations)) from None
        return self.successors.item(self._checked(node), column)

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
