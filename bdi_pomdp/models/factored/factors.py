"""One table of a factored model, as a decision diagram that is read for many rows at once.

Variables are known by number, and are tested in rising order. Equal parts are shared, so a table
takes space for what it says, and not for every combination of its parents.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.integer]
# A variable's value in each of many rows, or one value for them all.
Column = int | Numbers
LEAF = -1


class Variable(NamedTuple):
    name: str
    values: Sequence[str]


@dataclass(frozen=True, eq=False)
class Factor:
    """The distribution of the `targets` given the `parents`; or, with no targets, a reward.

    Node n tests the variable `tested[n]`, and its children start at `children[first[n]]`. Bit v of
    `below[n]` is set if it or a descendant tests v. A leaf's row is `rows[n]` to `rows[n + 1]` of
    `outcomes`, which numbers the targets' joint values, and of `weights`. A row that the table
    leaves out is marked `missing`, and holds a stand-in. `source` begins a message about it.
    """

    targets: tuple[int, ...]
    parents: tuple[int, ...]
    root: int
    tested: Numbers
    first: Numbers
    children: Numbers
    below: Sequence[int]
    rows: Numbers
    outcomes: Numbers
    weights: NDArray[np.float64]
    missing: NDArray[np.bool_]
    source: str

    def narrowed(self, known: Mapping[int, Column]) -> int:
        """The last node that all rows have in common."""
        node = self.root
        while isinstance(value := known.get(int(self.tested[node])), int):
            node = int(self.children[self.first[node] + value])
        return node

    def depends_on(self, node: int) -> list[int]:
        """The variables that are tested from this node on."""
        return [variable for variable in self.parents if self.below[node] >> variable & 1]

    def leaves(self, node: int, known: Mapping[int, Column]) -> Column:
        """Where each row ends, from a node that they share."""
        variables = self.depends_on(node)
        if not variables:
            return node
        nodes = self.children[self.first[node] + known[variables[0]]]
        for variable in variables[1:]:
            moving = self.tested[nodes] == variable
            following = self.children[self.first[nodes] + known[variable] * moving]
            nodes = np.where(moving, following, nodes)
        return nodes

    def copies(self, node: int, variable: int, size: int) -> bool:
        """Whether, from this node on, the one target takes the value of a variable."""
        if self.below[node] != 1 << variable or len(self.targets) != 1:
            return False
        leaves = self.children[self.first[node] : self.first[node] + size]
        first = self.rows[leaves]
        single = (self.rows[leaves + 1] == first + 1) & ~self.missing[leaves]
        return bool((single & (self.outcomes[first] == np.arange(size))).all())
