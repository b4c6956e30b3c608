"""Read `<Variable>`, and look up the names that it declares."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from bdi_pomdp.common.errors import unknown
from bdi_pomdp.formats.cassandra.preamble import MAX_COUNTS
from bdi_pomdp.formats.pomdpx.document import Element
from bdi_pomdp.formats.words import quote, whole_number
from bdi_pomdp.models.factored.factors import Variable
from bdi_pomdp.models.factored.network import Network

MAX_VARIABLES, MAX_VALUES, MAX_DECLARED_STATES = 200, 10**6, 10**9

_PREFIXES = {"StateVar": "s", "ActionVar": "a", "ObsVar": "o"}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class Declarations:
    """`network` has the variables and no factors yet. `rewards` are the reward variables' names.

    Variables are numbered in the order in which a solver comes to know them: actions, observed
    state variables, hidden ones, and observations.
    """

    def __init__(self, section: Element, source: str) -> None:
        elements = section.children(*_PREFIXES, "RewardVar")
        if len(elements) > MAX_VARIABLES:
            raise section.error(f"it has over {MAX_VARIABLES} variables, the limit")
        tagged = {tag: [each for each in elements if each.tag == tag] for tag in _PREFIXES}
        for tag in ("StateVar", "ActionVar"):
            if not tagged[tag]:
                raise section.error(f"it needs at least one <{tag}>; add one")
        observed = [each for each in tagged["StateVar"] if _is_observed(each)]
        hidden = [each for each in tagged["StateVar"] if each not in observed]
        for kind, members, limit in (
            ("states", tagged["StateVar"], MAX_DECLARED_STATES),
            ("actions", tagged["ActionVar"], MAX_COUNTS["action"]),
            ("observations", tagged["ObsVar"], MAX_COUNTS["observation"]),
            ("observations", observed + tagged["ObsVar"], MAX_DECLARED_STATES),
        ):
            if (count := math.prod(map(_size, members))) > limit:
                shown = f"{count:,}" if count < 10**18 else f"about 1e{len(str(count)) - 1}"
                raise section.error(
                    f"it declares {shown} {kind}, over the limit of {limit:,}; use a smaller model"
                )
        self.rewards: list[str] = []
        self._variables: list[Variable] = []
        self._numbers: dict[str, int] = {}
        self._positions: list[dict[str, int]] = []
        actions = self._declare(tagged["ActionVar"])
        slices = [self._declare(group, which) for group in (observed, hidden) for which in (0, 1)]
        sensors = self._declare(tagged["ObsVar"])
        for element in elements:
            if element.tag == "RewardVar":
                element.children()
                self.rewards.append(self._new_name(element, *element.attributes("vname")))
        before, after = slices[0] + slices[2], slices[1] + slices[3]
        names = self._short_names(before, after)
        self.network = Network(
            source, self._variables, names, actions, before, after, len(observed), sensors
        )

    def name(self, variable: int) -> str:
        return self._variables[variable].name

    def size(self, variable: int) -> int:
        return len(self._positions[variable])

    def variable(self, element: Element, name: str, allowed: Sequence[int]) -> int:
        """The number of a variable that an element names."""
        if name not in self._numbers:
            raise element.error(unknown("variable", name, self._numbers))
        if self._numbers[name] not in allowed:
            names = ", ".join(map(self.name, allowed[:12])) + ", ..." * (len(allowed) > 12)
            raise element.error(f"{name} cannot stand here; choose from {names or 'none'}")
        return self._numbers[name]

    def value(self, element: Element, variable: int, word: str) -> int:
        """The position of a value, which is given by its name or as that position."""
        positions = self._positions[variable]
        position = positions[word] if word in positions else whole_number(word)
        if position is None or position >= len(positions):
            raise element.error(f"for {self.name(variable)}, {unknown('value', word, positions)}")
        return position

    def _declare(self, elements: list[Element], which: int = 0) -> tuple[int, ...]:
        first = len(self._variables)
        for element in elements:
            is_state = element.tag == "StateVar"
            names = _state_attributes(element) if is_state else element.attributes("vname")
            name, values = self._new_name(element, names[which]), _values(element)
            self._numbers[name] = len(self._variables)
            self._variables.append(Variable(name, values))
            self._positions.append({value: at for at, value in enumerate(values)})
        return tuple(range(first, len(self._variables)))

    def _new_name(self, element: Element, name: str) -> str:
        if name in self._numbers or name in self.rewards:
            raise element.error(f"two variables are named {quote(name)}; give each its own name")
        if len(name.split()) > 1 or name.lower() == "null":
            raise element.error(f"{quote(name)} cannot name a variable; use one word, not null")
        return name

    def _short_names(self, before: Sequence[int], after: Sequence[int]) -> list[str]:
        """`rover` for `rover_0` and `rover_1`, unless it is taken; otherwise the earlier name."""
        names = []
        for old, new in zip(map(self.name, before), map(self.name, after), strict=True):
            found = re.fullmatch(r"(.+)_0 \1_1", f"{old} {new}")
            names.append(found[1] if found and found[1] not in self._numbers else old)
        return names


def _state_attributes(element: Element) -> list[str]:
    return element.attributes("vnamePrev", "vnameCurr", fullyObs="false")


def _is_observed(element: Element) -> bool:
    if (word := _state_attributes(element)[2]).lower() not in _BOOLEANS:
        raise element.error(f"fullyObs must be true or false, not {quote(word)}")
    return _BOOLEANS[word.lower()]


def _size(element: Element) -> int:
    child = element.only_child("ValueEnum", "NumValues")
    words = child.words()
    count = len(words) if child.tag == "ValueEnum" else whole_number(" ".join(words))
    if count is None or not 1 <= count <= MAX_VALUES:
        given = quote(" ".join(words)) if count is None else f"{count:,}"
        raise child.error(f"a variable needs from 1 to {MAX_VALUES:,} values, not {given}")
    return count


def _values(element: Element) -> tuple[str, ...]:
    child = element.only_child("ValueEnum", "NumValues")
    if child.tag == "NumValues":
        return tuple(f"{_PREFIXES[element.tag]}{at}" for at in range(_size(element)))
    for value, count in Counter(child.words()).items():
        if count > 1:
            raise child.error(f"two values are named {quote(value)}; give each its own name")
        if value in ("*", "-"):
            raise child.error(f"{quote(value)} stands for every value; use another name")
    return tuple(child.words())
