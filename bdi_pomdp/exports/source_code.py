"""A policy as source code with no dependencies.

Python's template is given the JSON form, and those of compiled languages a `Lookup`. A user's names
and values may enter the code only as identifiers from `names.py`, or through a filter that makes a
literal or a comment of them.
"""

import base64
import pprint
import zlib
from collections.abc import Callable, Mapping
from functools import partial

import jinja2
import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.exports.heading import heading, remark
from bdi_pomdp.exports.json_form import compact, json_form
from bdi_pomdp.exports.lookup import Lookup
from bdi_pomdp.exports.target import Target
from bdi_pomdp.policies.base import Policy

_LINE = 88

Filters = Mapping[str, Callable[..., str]]


def as_source(policy: Policy, template: str) -> str:
    """The source that a template makes of a policy's JSON form."""
    header, arrays = json_form(policy)
    literal = partial(pprint.pformat, compact=True, sort_dicts=False)
    filters: Filters = {"python_literal": literal, "python_array": _python_array}
    return _template(template, filters).render(policy=header, arrays=arrays)


def render(
    template: str, lookup: Lookup, target: Target, filters: Filters, **values: object
) -> str:
    """The source that a template makes of a look-up."""
    loaded = _template(template, {"remark": remark, **filters})
    words = heading(lookup.policy, target.account)
    return loaded.render(**vars(lookup), heading=words, adapter=target.adapter, **values) + "\n"


def _template(name: str, filters: Filters) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters.update(filters)
    return environment.get_template(name)


def _python_array(array: NDArray[np.generic]) -> str:
    """An expression that unpacks the array: as bytes if it holds bytes, or else as lists."""
    as_bytes = array.dtype == np.uint8
    packed = zlib.compress(array.tobytes() if as_bytes else compact(array.tolist()).encode())
    text = base64.b64encode(packed).decode()
    lines = "".join(f'    "{text[at : at + _LINE]}"\n' for at in range(0, len(text), _LINE))
    unpacked = f"zlib.decompress(base64.b64decode(\n{lines}))"
    return unpacked if as_bytes else f"json.loads({unpacked})"
