"""A table policy, exported by bdi-pomdp. It needs only the standard library.

Call `action`, or `reconsider` for an act/deliberate table, with each feature by its name.
"""

import math
from bisect import bisect_right
from typing import Any

POLICY: Any = {}


def reconsider(**state: Any) -> bool:
    """Whether to deliberate in this state."""
    if POLICY["actions"] != ["act", "deliberate"]:
        raise ValueError("this table's actions are not act and deliberate; call `action`")
    return action(**state) == "deliberate"


def action(**state: Any) -> Any:
    """The action for the state in which each feature has the value given by its name."""
    if state.keys() != _FEATURES.keys():
        raise ValueError(f"this policy needs {list(_FEATURES)}, not {list(state)}")
    indices = [_index(feature, state[name]) for name, feature in _FEATURES.items()]
    if -1 in indices:
        return POLICY["actions"][_fall_back(state)]
    if symmetry := POLICY["symmetry"]:
        image = symmetry["images"][symmetry["turns"][indices[0]]]
        indices = [symmetry["ranks"][indices[0]], *(image[index] for index in indices[1:])]
    number = 0
    for index, size in zip(indices, POLICY["shape"]):  # noqa: B905
        number = number * size + index
    return POLICY["actions"][POLICY["choices"][number]]


def _index(feature: Any, value: Any) -> int:
    """The value's number, or -1 for a category's new value if there is a fallback."""
    kind, name = feature["type"], feature["name"]
    if kind == "category":
        if value in _CATEGORIES[name]:
            return _CATEGORIES[name][value]
        if POLICY["fallback"] is not None:
            return -1
    elif kind == "binned":
        if not math.isnan(value):
            return bisect_right(feature["edges"], value)
    elif kind == "count":
        if value in range(feature["size"]):
            return int(value)
    elif value is None:
        if feature["optional"]:
            return feature["grid"] ** 2
    elif len(value) == 2 and all(each in range(feature["grid"]) for each in value):
        return int(value[0] * feature["grid"] + value[1])
    raise ValueError(f"{name} cannot be {value!r}")


def _fall_back(state: Any) -> int:
    """The baseline's answer."""
    tree = POLICY["fallback"]
    while isinstance(tree, dict):
        value = state[tree["feature"]]
        holds = value < tree["below"] if "below" in tree else value == tree["is"]
        tree = tree["then"] if holds else tree["else"]
    return tree


_FEATURES = {feature["name"]: feature for feature in POLICY.get("features", [])}
_CATEGORIES = {
    name: {value: index for index, value in enumerate(feature.get("values", []))}
    for name, feature in _FEATURES.items()
}
