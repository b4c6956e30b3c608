"""A policy as JSON values. docs/how-to/export.md describes the keys."""

import json

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.file import Arrays, Header

FORMAT, FORMAT_VERSION = "bdi-pomdp export", 1
MAX_NUMBERS = 50_000_000


def json_form(policy: Policy) -> tuple[Header, Arrays]:
    """The small fields as JSON values, and the large ones as arrays."""
    if (numbers := policy._exported_size()) > MAX_NUMBERS:
        raise InputError(
            f"the policy has {numbers:,} numbers, over the limit of {MAX_NUMBERS:,} for an "
            "export; read the .npz file itself, which is a zip of plain arrays"
        )
    fields, arrays = policy._exported()
    header = {"format": FORMAT, "version": FORMAT_VERSION, "kind": policy.kind}
    header |= {"made_by": policy.made_by, "actions": policy.actions, **fields}
    return json.loads(compact(header)), arrays


def as_json(policy: Policy) -> str:
    """The policy as one JSON object, a key on each line."""
    header, arrays = json_form(policy)
    fields = header | {name: array.tolist() for name, array in arrays.items()}
    lines = (f"{json.dumps(name)}: {compact(value)}" for name, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
