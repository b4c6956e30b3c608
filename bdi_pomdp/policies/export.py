"""A policy as JSON, or as a Python module that needs only the standard library."""

import base64
import json
import pprint
import zlib
from importlib import resources
from typing import Any

from bdi_pomdp.common.errors import InputError

FORMAT, FORMAT_VERSION = "bdi-pomdp export", 1
MAX_NUMBERS = 50_000_000
_PLACEHOLDER = "POLICY: Any = {}\n"
_LINE = 88


def as_json(policy: Any) -> str:
    """The policy as one JSON object, a key on each line. docs/own-domain.md describes it."""
    header, arrays = _parts(policy)
    fields = header | {name: array.tolist() for name, array in arrays.items()}
    lines = (f"{json.dumps(name)}: {_compact(value)}" for name, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def as_python(policy: Any) -> str:
    """The module's source. Names and values enter it only as literals, by `repr`."""
    header, arrays = _parts(policy)
    literal = pprint.pformat(json.loads(_compact(header)), compact=True, sort_dicts=False)
    data = f"POLICY: Any = {literal}\n"
    for name, array in arrays.items():
        as_bytes = array.dtype == "uint8"
        packed = zlib.compress(array.tobytes() if as_bytes else _compact(array.tolist()).encode())
        text = base64.b64encode(packed).decode()
        lines = "".join(f'    "{text[at : at + _LINE]}"\n' for at in range(0, len(text), _LINE))
        unpacked = f"zlib.decompress(base64.b64decode(\n{lines}))"
        data += f'POLICY["{name}"] = {unpacked if as_bytes else f"json.loads({unpacked})"}\n'
    template = resources.files(f"{__package__}.standalone") / f"{policy.kind.replace('-', '_')}.py"
    before, _, after = template.read_text(encoding="utf-8").partition(_PLACEHOLDER)
    before = before.replace('"""\n\n', '"""\n\nimport base64\nimport json\nimport zlib\n', 1)
    return before + data + after


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _parts(policy: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The small fields, and the arrays."""
    header = {"format": FORMAT, "version": FORMAT_VERSION, "kind": policy.kind}
    header |= {"made_by": policy.made_by, "actions": policy.actions}
    if policy.kind == "table":
        space = policy.space
        _require_size(space.size)
        header |= space.describe() | {"shape": space.shape, "fallback": policy.fallback}
        if space.symmetric:
            parts = ("turns", "ranks", "images")
            header["symmetry"] = {name: getattr(space.symmetry, name).tolist() for name in parts}
        return header, {"choices": policy.choices().reshape(-1)}
    if policy.kind == "controller":
        _require_size(policy.successors.size)
        header |= {"observations": policy.observations, "start": policy.start}
        return header, {"node_actions": policy.node_actions, "successors": policy.successors}
    _require_size(len(policy) * policy.state_count)
    header |= {"states": policy.states, "costs": policy.costs}
    header["steps_left"] = None if policy.steps_left is None else policy.steps_left.tolist()
    return header, {"vector_actions": policy.vector_actions, "vectors": policy.vectors}


def _require_size(numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise InputError(
            f"the policy has {numbers:,} numbers, over the limit of {MAX_NUMBERS:,} for JSON and "
            "Python; read the .npz file itself, which is a zip of plain arrays"
        )
