"""Read a `<Parameter>`, a table or a decision diagram, as entries of which the last one wins."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bdi_pomdp.common.errors import unknown
from bdi_pomdp.formats.pomdpx.document import Element
from bdi_pomdp.formats.pomdpx.variables import Declarations
from bdi_pomdp.models.mdp_checks import LARGEST_REWARD

MAX_PATHS, MAX_DEPTH = 10**6, 250
_BRANCHES = ("Node", "SubDAG", "Terminal")
_SUB_DAGS = {
    "deterministic": ("var", "val"),
    "persistent": ("var",),
    "uniform": ("var",),
    "template": ("idref",),
}


class Entry(NamedTuple):
    """Where variables have the `fixed` values, the table is `numbers[Σ stride · value]`."""

    fixed: dict[int, int]
    strides: dict[int, int]
    numbers: Sequence[float]
    element: Element


class Scope(NamedTuple):
    """A table's variables, in the file's order. A reward has no targets."""

    declared: Declarations
    parents: tuple[int, ...]
    targets: tuple[int, ...]

    def checked(self, element: Element, numbers: list[float]) -> list[float]:
        least, most = (0.0, 1.001) if self.targets else (-LARGEST_REWARD, LARGEST_REWARD)
        for number in (min(numbers), max(numbers)):
            if not least <= number <= most:
                rule = "a probability is from 0 to 1" if self.targets else "that is too large"
                raise element.error(f"it has the number {number:g}, but {rule}")
        return numbers


def read_entries(parameter: Element, scope: Scope) -> list[Entry]:
    (kind,) = parameter.attributes(type="TBL")
    if kind.upper() == "TBL":
        return [entry for each in parameter.children("Entry") for entry in _tabled(each, scope)]
    if kind.upper() == "DD":
        return _Diagram(parameter, scope).entries()
    raise parameter.error(f"its type must be TBL or DD, not {kind!r}")


def _tabled(element: Element, scope: Scope) -> Iterator[Entry]:
    parts = element.parts("Instance", optional=("ProbTable", "ValueTable"))
    instance, declared, variables = parts.pop("Instance"), scope[0], scope.parents + scope.targets
    if len(parts) != 1:
        raise element.error(f"it needs one <{'Prob' if scope.targets else 'Value'}Table>")
    words, (table,) = instance.words(), parts.values()
    if len(words) != len(variables):
        raise instance.error(
            f"it needs {len(variables)} values, one for each of "
            f"{' '.join(map(declared.name, variables))}, but has {len(words)}"
        )
    fixed, strides, size = {}, {}, 1
    for variable, word in zip(reversed(variables), reversed(words), strict=True):
        if word == "-":
            strides[variable], size = size, size * declared.size(variable)
        elif word != "*":
            fixed[variable] = declared.value(instance, variable, word)
    keyword = " ".join(table.words()[:2]).lower()
    if scope.targets and keyword == "uniform":
        free = [each for each in scope.targets if each not in fixed] or scope.targets
        yield Entry(fixed, {}, [1 / declared.network.count(free)], table)
    elif scope.targets and keyword == "identity":
        yield from _identity(Entry(fixed, strides, [0.0], table), scope)
    elif len(numbers := table.numbers()) != size:
        dashes = " × ".join(declared.name(each) for each in reversed(strides))
        why = f"one for each value of {dashes}" if strides else "as <Instance> has no '-'"
        raise table.error(
            f"it needs {size:,} number{'s' * (size > 1)}, {why}, but has {len(numbers):,}"
        )
    else:
        yield Entry(fixed, strides, scope.checked(table, numbers), table)


def _identity(entry: Entry, scope: Scope) -> Iterator[Entry]:
    """Zero everywhere, and then one along the diagonal."""
    rows, columns = ([each for each in part if each in entry.strides] for part in scope[1:])
    sizes = [[scope.declared.size(each) for each in part] for part in (rows, columns)]
    if not (rows and columns and math.prod(sizes[0]) == math.prod(sizes[1]) <= MAX_PATHS):
        raise entry.element.error(
            "identity needs a '-' for a parent and one for the variable, with as many values each"
        )
    yield entry._replace(strides={})
    diagonal = (itertools.product(*map(range, part)) for part in sizes)
    for row, column in zip(*diagonal, strict=True):
        cell = dict(zip(rows + columns, row + column, strict=True))
        yield Entry(entry.fixed | cell, {}, [1.0], entry.element)


class _Diagram:
    """Each path from the root is an entry. A value that has no edge gets zero."""

    def __init__(self, parameter: Element, scope: Scope) -> None:
        self._scope, self._declared = scope, scope.declared
        self._templates: dict[str, Element] = {}
        self._counts: dict[Element, int] = {}
        children = parameter.children("DAG", "SubDAGTemplate")
        for child in children:
            if child.tag == "SubDAGTemplate":
                (name,) = child.attributes("id")
                if name in self._templates:
                    raise child.error(f"two templates have the id {name!r}; give each its own")
                self._templates[name] = child.only_child(*_BRANCHES)
        if len(roots := [each for each in children if each.tag == "DAG"]) != 1:
            raise parameter.error(f"it needs one <DAG>, not {len(roots)}")
        self._root = roots[0].only_child(*_BRANCHES)

    def entries(self) -> list[Entry]:
        if self._paths(self._root, 0) > MAX_PATHS:
            raise self._root.error(f"the diagram has over {MAX_PATHS:,} paths, the limit")
        return list(self._walk(self._root, {}))

    def _paths(self, element: Element, depth: int) -> int:
        """Templates can double a diagram at every level, so paths are counted before any walk."""
        if depth > MAX_DEPTH:
            raise element.error(f"a template refers to itself, or nests over {MAX_DEPTH} deep")
        if element not in self._counts:
            if element.tag == "Node":
                below = [edge.only_child(*_BRANCHES) for edge in element.children("Edge")]
            else:
                below = [template] if (template := self._template(element)) else []
            self._counts[element] = max(1, sum([self._paths(each, depth + 1) for each in below]))
        return self._counts[element]

    def _template(self, element: Element) -> Element | None:
        kind, *values = self._sub_dag(element) if element.tag == "SubDAG" else [""]
        if kind == "template" and values[0] not in self._templates:
            raise element.error(unknown("template", values[0], self._templates))
        return self._templates[values[0]] if kind == "template" else None

    def _sub_dag(self, element: Element) -> list[str]:
        element.children()
        kind = element.attributes("type", var="", val="", idref="")[0]
        if kind not in _SUB_DAGS:
            raise element.error(unknown("type", kind, _SUB_DAGS))
        return element.attributes("type", *_SUB_DAGS[kind])

    def _walk(self, element: Element, path: dict[int, int], depth: int = 0) -> Iterator[Entry]:
        scope, declared = self._scope, self._declared
        if depth > MAX_DEPTH:
            raise element.error(f"the diagram nests over {MAX_DEPTH} deep, the limit")
        if element.tag == "Terminal":
            yield Entry(path, {}, scope.checked(element, [element.number()]), element)
        elif template := self._template(element):
            yield from self._walk(template, path, depth + 1)
        elif element.tag == "SubDAG":
            yield from self._shorthand(element, path)
        else:
            (name,), taken = element.attributes("var"), set()
            variable = declared.variable(element, name, scope.parents + scope.targets)
            for edge in element.children("Edge"):
                if (value := declared.value(edge, variable, *edge.attributes("val"))) in taken:
                    raise edge.error(f"{name} has an edge for this value already; keep only one")
                taken.add(value)
                if path.get(variable, value) == value:
                    child = edge.only_child(*_BRANCHES)
                    yield from self._walk(child, path | {variable: value}, depth + 1)

    def _shorthand(self, element: Element, path: dict[int, int]) -> Iterator[Entry]:
        (kind, name, *rest), declared = self._sub_dag(element), self._declared
        network, scope = declared.network, self._scope
        variable = declared.variable(element, name, scope.targets or scope.parents)
        if kind == "uniform":
            yield Entry(path, {}, [1 / declared.size(variable)], element)
            return
        if kind == "deterministic":
            cells = [{variable: declared.value(element, variable, *rest)}]
        else:
            earlier = dict(zip(network.after, network.before, strict=True)).get(variable)
            if earlier is None or earlier not in scope.parents:
                raise element.error(f"to be persistent, {name} needs its vnamePrev as a parent")
            values = [path[earlier]] if earlier in path else range(declared.size(variable))
            cells = [{earlier: value, variable: value} for value in values]
        for cell in cells:
            if cell | path == path | cell:
                yield Entry(path | cell, {}, [1.0], element)
