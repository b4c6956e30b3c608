"""A finite-state controller, exported by bdi-pomdp. It needs only the standard library.

Begin at the node START. Do `action(node)`, observe, and go on to `step(node, observation)`.
"""

from typing import Any

POLICY: Any = {}
START = POLICY.get("start")


def action(node: int) -> Any:
    """The name of the action that a node takes."""
    return POLICY["actions"][POLICY["node_actions"][node]]


def step(node: int, observation: Any) -> int:
    """The node that follows an observation, given by name or by index."""
    if observation in _COLUMNS:
        return POLICY["successors"][node][_COLUMNS[observation]]
    if observation in range(len(_COLUMNS)):
        return POLICY["successors"][node][observation]
    raise ValueError(f"unknown observation {observation!r}")


_COLUMNS = {name: column for column, name in enumerate(POLICY.get("observations", []))}
