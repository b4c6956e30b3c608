"""A policy as source code with no dependencies.

A language is a file in `templates/`, which is given the JSON form as `policy` and `arrays`. A
user's names and values may enter the code only through a filter that makes a literal of them.
"""

import base64
import pprint
import zlib
from functools import partial

import jinja2
import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.exports.json_form import compact, json_form
from bdi_pomdp.policies.base import Policy

_LINE = 88


def as_source(policy: Policy, template: str) -> str:
    """The source that a template makes of a policy."""
    header, arrays = json_form(policy)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["python_literal"] = partial(pprint.pformat, compact=True, sort_dicts=False)
    environment.filters["python_array"] = _python_array
    return environment.get_template(template).render(policy=header, arrays=arrays)


def _python_array(array: NDArray[np.generic]) -> str:
    """An expression that unpacks the array: as bytes if it holds bytes, or else as lists."""
    as_bytes = array.dtype == np.uint8
    packed = zlib.compress(array.tobytes() if as_bytes else compact(array.tolist()).encode())
    text = base64.b64encode(packed).decode()
    lines = "".join(f'    "{text[at : at + _LINE]}"\n' for at in range(0, len(text), _LINE))
    unpacked = f"zlib.decompress(base64.b64decode(\n{lines}))"
    return unpacked if as_bytes else f"json.loads({unpacked})"
