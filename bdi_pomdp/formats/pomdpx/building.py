"""Turn a table's entries into a factor, without spelling out what its wildcards cover."""

import itertools
from collections.abc import Sequence

import numpy as np

from bdi_pomdp.formats.cassandra.rounding import renormalise
from bdi_pomdp.formats.pomdpx.document import Element
from bdi_pomdp.formats.pomdpx.entries import Entry, Scope
from bdi_pomdp.models.factored.factors import LEAF, Factor

# Wildcards may overlap in exponentially many ways. Building may take this many steps, and some
# more for each number that the file gives.
_FREE_STEPS, _STEPS_PER_NUMBER = 5_000_000, 100

# The entries that still apply, in order, each with its offset into its numbers.
_Live = tuple[tuple[int, int], ...]
_Row = tuple[tuple[int, float], ...]


class FactorBuilder:
    """Splits the entries by one parent after another, until they describe a single row."""

    def __init__(self, element: Element, scope: Scope, entries: Sequence[Entry]) -> None:
        self._element, self._scope, self._entries = element, scope, entries
        self._steps = _FREE_STEPS + _STEPS_PER_NUMBER * sum(len(each.numbers) for each in entries)
        targets = set(scope.targets)
        self._tests = [
            sum(1 << each for each in (*entry.fixed, *entry.strides) if each not in targets)
            for entry in entries
        ]
        self._whole_row = [targets.isdisjoint(entry.fixed) for entry in entries]
        self._built: dict[tuple[int, _Live], int] = {}
        self._nodes: dict[tuple[int, tuple[int, ...] | _Row], int] = {}
        self._below: list[int] = []
        self._examples: dict[int, tuple[Element, dict[int, int]]] = {}

    def factor(self) -> Factor:
        scope, element = self._scope, self._element
        root = self._node(tuple((index, 0) for index in range(len(self._entries))), 0, {})
        tested = np.array([variable for variable, _ in self._nodes])
        sizes = np.array([len(content) for _, content in self._nodes])
        missing, inner = sizes == 0, tested != LEAF
        cells = [
            cell
            for variable, row in self._nodes
            if variable == LEAF
            for cell in row or [(0, float(bool(scope.targets)))]
        ]
        outcomes, weights = np.array(cells).T
        rows = np.append(0, np.cumsum(np.where(inner, 0, np.maximum(sizes, 1))))
        subject = f"the probabilities of {' '.join(map(scope.declared.name, scope.targets))}"
        leaves = np.flatnonzero(~inner)

        def describe(row: int) -> str:
            setter, path = self._examples[leaves[row]]
            condition = scope.declared.network.condition(path)
            return f"{setter.place}: <{setter.tag}>: {subject}{condition}"

        if scope.targets:
            weights = renormalise(weights, np.append(rows[leaves], rows[-1]), describe)
        children = [child for variable, each in self._nodes if variable != LEAF for child in each]
        return Factor(
            scope.targets,
            tuple(sorted(scope.parents)),
            root,
            tested,
            np.where(inner, np.cumsum(sizes * inner) - sizes, 0),
            np.array(children, np.intp),
            self._below,
            rows.astype(np.int32),
            outcomes.astype(np.int32),
            np.ascontiguousarray(weights),
            missing,
            f"{element.place}: <{element.tag}>: {subject}",
        )

    def _node(self, live: _Live, level: int, path: dict[int, int]) -> int:
        """The node for these entries, once the variables below `level` have been tested."""
        self._spend(len(live) + 5)
        pending = 0
        for at in range(len(live) - 1, -1, -1):
            own = self._tests[live[at][0]] >> level
            pending |= own
            if not own and self._whole_row[live[at][0]]:
                live = live[at:]  # It overrides all that came before.
                break
        variable = level + (pending & -pending).bit_length() - 1 if pending else LEAF
        if (variable, live) not in self._built:
            node = self._split(live, variable, path) if pending else self._leaf(live, path)
            self._built[variable, live] = node
        return self._built[variable, live]

    def _split(self, live: _Live, variable: int, path: dict[int, int]) -> int:
        parts: list[list[tuple[int, int]]] = [[] for _ in range(self._scope[0].size(variable))]
        for index, offset in live:
            fixed, strides, *_ = self._entries[index]
            if variable in fixed:
                parts[fixed[variable]].append((index, offset))
                continue
            self._spend(len(parts))
            stride = strides.get(variable, 0)
            for value, part in enumerate(parts):
                part.append((index, offset + value * stride))
        children = tuple(
            self._node(tuple(part), variable + 1, path | {variable: value})
            for value, part in enumerate(parts)
        )
        if len(distinct := set(children)) == 1:
            return children[0]
        below = 1 << variable
        for child in distinct:
            below |= self._below[child]
        return self._shared(variable, children, below)

    def _leaf(self, live: _Live, path: dict[int, int]) -> int:
        row: dict[int, float] = {}
        for index, offset in live:
            fixed, strides, numbers, _ = self._entries[index]
            if self._whole_row[index] and len(numbers) == 1 and not numbers[0]:
                continue  # It comes first, so there is nothing to erase.
            cells = [(0, offset)]
            for target in self._scope.targets:
                size, stride = self._scope.declared.size(target), strides.get(target, 0)
                values = [fixed[target]] if target in fixed else range(size)
                self._spend(len(cells) * len(values))
                cells = [
                    (outcome * size + value, at + stride * value)
                    for (outcome, at), value in itertools.product(cells, values)
                ]
            row.update((outcome, numbers[at]) for outcome, at in cells)
        node = self._shared(LEAF, tuple(sorted(cell for cell in row.items() if cell[1])), 0)
        if live:
            self._examples.setdefault(node, (self._entries[live[-1][0]].element, path))
        return node

    def _shared(self, variable: int, content: tuple[int, ...] | _Row, below: int) -> int:
        node = self._nodes.setdefault((variable, content), len(self._nodes))
        if node == len(self._below):
            self._below.append(below)
        return node

    def _spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise self._element.error(
                "its wildcards stand for too many different rows; split it into smaller tables"
            )
