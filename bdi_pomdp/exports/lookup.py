"""A policy as the fields, constants and flat arrays of a look-up, for any compiled language."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.exports.labels import UNSEEN, Labels, labels_of
from bdi_pomdp.policies import tree
from bdi_pomdp.policies.age_table import DETOURS, AgeTable
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.base import HAS_PLAN, Policy
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.features import Binned, Category, Count, Feature, GridCell
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table

# A compiler needs some hundreds of bytes for each number in an array.
MAX_NUMBERS = 5_000_000
MAX_NAMES = 1_000_000
# Java's methods hold 64 kB, and each feature adds to two of them.
MAX_FEATURES = 100

# Whole numbers are int32, and packed entries uint64.
Array = NDArray[np.int32] | NDArray[np.uint64] | NDArray[np.float64] | list[str]
FieldType = Literal["number", "optional number", "boolean", "category", "count", "cell", "unused"]


class Field(NamedTuple):
    """A feature as the caller sets it. Its arrays have its `number` in their names."""

    name: str
    type: FieldType
    number: int = 0
    feature: Feature | None = None
    labels: Labels | None = None

    @property
    def tested(self) -> bool:
        return self.type != "unused"

    @property
    def starts_true(self) -> bool:
        """A caller who forgets `has_plan` has one, and must not be told to plan at every step."""
        return self.type == "boolean" and self.name == HAS_PLAN


@dataclass
class Lookup:
    """What a template needs. The arrays and constants are declared under their names."""

    policy: Policy
    fields: list[Field] = field(default_factory=list)
    constants: dict[str, int | float] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    def add_integers(self, **arrays: ArrayLike) -> None:
        self.arrays |= {name: np.ravel(each).astype(np.int32) for name, each in arrays.items()}

    def add_reals(self, **arrays: ArrayLike) -> None:
        # Adding 0 turns -0.0 into 0.0, which Java sorts apart.
        self.arrays |= {name: np.ravel(each).astype(float) + 0.0 for name, each in arrays.items()}

    def add_entries(self, entries: NDArray[np.unsignedinteger], bits: int) -> None:
        """Entries of so many bits each, in words of 64, lowest first."""
        _require_at_most(MAX_NUMBERS, entries.nbytes // 8, "64-bit words", self.policy)
        packed = entries.astype(entries.dtype.newbyteorder("<")).tobytes()
        self.arrays["entries"] = np.frombuffer(packed + bytes(-len(packed) % 8), "<u8")
        self.constants["entry_bits"] = bits

    def add_category(self, category: Category, number: int, positions: bool = False) -> Field:
        _require_at_most(MAX_NAMES, category.size, "names", self.policy)
        labels = labels_of(category, positions)
        if not positions and all(isinstance(value, bool) for value in category.values):
            return Field(category.name, "boolean", number, category, labels)
        self.arrays[f"texts_{number}"] = list(labels.texts)
        self.add_reals(**{f"numbers_{number}": list(labels.numbers)})
        self.add_integers(
            **{f"indices_{number}": [*labels.texts.values(), *labels.numbers.values()]}
        )
        return Field(category.name, "category", number, category, labels)


def lookup_of(policy: Policy, more_features: Sequence[str] = ()) -> Lookup:
    """Describe a policy. `more_features` get fields too, which the look-up does not read."""
    lookup = Lookup(policy, arrays={"actions": list(map(str, policy.actions))})
    _fill(policy, lookup)
    names = {each.name for each in lookup.fields}
    lookup.fields += [Field(n, "unused") for n in dict.fromkeys(more_features) if n not in names]
    _require_at_most(MAX_FEATURES, len(lookup.fields), "features", policy)
    texts = sum(len(each) for each in lookup.arrays.values() if isinstance(each, list))
    _require_at_most(MAX_NUMBERS, sum(map(len, lookup.arrays.values())) - texts, "numbers", policy)
    return lookup


def _require_at_most(limit: int, count: int, things: str, policy: Policy) -> None:
    if count > limit:
        size, unit = policy.measure()
        raise InputError(
            f"this policy of {size:,} {unit} needs {count:,} {things}, over the limit of {limit:,} "
            "for C++ and Java; read the .npz file itself, which is a zip of plain arrays"
        )


@singledispatch
def _fill(policy: Policy, lookup: Lookup) -> None:
    raise InputError(f"a policy of kind {policy.kind!r} cannot be written as C++ or Java")


@_fill.register
def _(table: Table, lookup: Lookup) -> None:
    space = table.space
    lookup.add_entries(table.entries, 1 if len(table.actions) == 2 else 8 * table.entries.itemsize)
    tested = {each.name: _field(each, at, lookup) for at, each in enumerate(space.features)}
    names = dict.fromkeys([*table.features, *sorted(table._ignored)])
    lookup.fields = [tested.get(name, Field(name, "unused")) for name in names]
    if space.symmetric:
        symmetry = space.symmetry
        lookup.add_integers(turns=symmetry.turns, ranks=symmetry.ranks, images=symmetry.images)
        lookup.constants["cells"] = symmetry.images.shape[1]
    if table.fallback is not None and any(isinstance(f, Category) for f in space.features):
        branches: list[_Branch] = []
        lookup.constants["root"] = _flatten(table.fallback, space, branches)
        lookup.add_integers(branches=[(b.feature, b.then, b.otherwise) for b in branches])
        lookup.add_reals(ranges=[(b.low, b.high) for b in branches])


def _field(feature: Feature, number: int, lookup: Lookup) -> Field:
    if isinstance(feature, Category):
        return lookup.add_category(feature, number)
    if isinstance(feature, Binned):
        lookup.add_reals(**{f"edges_{number}": feature.edges})
        return Field(feature.name, "number", number, feature)
    return Field(feature.name, "count" if isinstance(feature, Count) else "cell", number, feature)


class _Branch(NamedTuple):
    """Tests low <= x < high, where x is a number's value or any other feature's index."""

    feature: int
    low: float
    high: float
    then: int
    otherwise: int


def _flatten(node: tree.Tree, space: StateSpace, branches: list[_Branch]) -> int:
    """Add a tree to `branches`, and give its place there. A leaf is -1 - its action."""
    if not isinstance(node, dict):
        return -1 - node
    axis = space.names.index(node["feature"])
    then, place = _flatten(node["then"], space, branches), _flatten(node["else"], space, branches)
    for low, high in _passing_ranges(node, space.features[axis]):
        branches.append(_Branch(axis, low, high, then, place))
        place = len(branches) - 1
    return place


def _passing_ranges(test: Mapping[str, float], feature: Feature) -> list[tuple[float, float]]:
    if isinstance(feature, Binned | Count):
        if "below" in test:
            return [(-math.inf, test["below"])]
        return [(test["is"], math.nextafter(test["is"], math.inf))]
    indices = np.flatnonzero(tree.passing(test, feature)).tolist()
    # A boolean that was only ever seen one way has one unseen value, which may pass too.
    if isinstance(feature, Category) and feature.values in ((False,), (True,)):
        outcome = {**test, "then": 1, "else": 0}
        indices += [UNSEEN] * tree.answer(outcome, {feature.name: not feature.values[0]})
    return [(index, index + 1) for index in indices]


@_fill.register
def _(table: AgeTable, lookup: Lookup) -> None:
    cells = [GridCell(name, table.grid, name != "agent") for name in table.features[:3]]
    lookup.fields = [Field(cell.name, "cell", at, cell) for at, cell in enumerate(cells)]
    lookup.fields += [Field(name, "optional number") for name in (*table.features[3:], "dynamism")]
    lookup.add_entries(table.entries, 1)
    dynamisms, rings, ring_widths, ages, age_widths, usual, looks = zip(*table.layers, strict=True)
    lookup.add_integers(offsets=table.offsets, rings=rings, ages=ages, usual_ages=usual)
    lookup.add_integers(look_intervals=looks)
    lookup.add_reals(dynamisms=dynamisms, layer_edges=table.edges)
    lookup.add_reals(ring_widths=ring_widths, age_widths=age_widths)
    lookup.constants |= {"grid": table.grid, "detours": DETOURS}
    lookup.constants |= {f"gap_{k}": float(v) for k, v in table.arrivals._asdict().items()}


@_fill.register
def _(controller: Controller, lookup: Lookup) -> None:
    observation = Category("observation", controller.observations)
    lookup.fields = [lookup.add_category(observation, 0, positions=True)]
    lookup.add_integers(node_actions=controller.node_actions, successors=controller.successors)
    lookup.constants["observations"] = observation.size


@_fill.register
def _(vectors: AlphaVectors, lookup: Lookup) -> None:
    # As in the policy file, a group of vectors is stored only on its own states.
    header, arrays = vectors._pack()
    lookup.add_integers(group_shapes=arrays["group_shapes"], group_states=arrays["group_states"])
    lookup.add_integers(vector_steps=arrays.get("steps_left", []))
    lookup.add_integers(vector_actions=vectors.vector_actions)
    lookup.add_reals(values=arrays["values"])
    lookup.constants["elsewhere"] = float(header["floor"])
