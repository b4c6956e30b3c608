"""What one feature does, now and in training: how it starts, rises, falls and takes new values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bdi_pomdp.learning.drift.rates import Rates, Trials, compare
from bdi_pomdp.learning.drift.tallies import LARGEST
from bdi_pomdp.learning.estimation.decisions import Flags
from bdi_pomdp.policies.features import Category
from bdi_pomdp.policies.reference import TOO_OLD, Compared, Tally, unfamiliar_bins
from bdi_pomdp.policies.wording import shortened

MOVED, STEADY, UNCLEAR, NOT_GIVEN = "moved", "steady", "unclear", "not given"
# The least difference that matters: in the share of all steps at which something happens, of the
# episodes that start in some way, and of the decisions that are unfamiliar.
_LEAST_OF_STEPS, _LEAST_OF_STARTS, LEAST_UNFAMILIAR = 0.003, 0.1, 0.05


class Event(NamedTuple):
    """Something that a feature does, in words with a place for the rate."""

    words: str
    rates: Rates

    def __str__(self) -> str:
        now, before = self.rates.now, self.rates.before
        return f"{self.words.replace('RATE', percent(now))}, against {percent(before)} in training"


class Change(NamedTuple):
    """A feature's status, and the event that shows it best."""

    status: str
    event: Event | None = None


class _Condition(NamedTuple):
    bins: Flags
    holds: str
    begins: str
    ends: str | None


def change_in(feature: Compared, now: Tally, before: Tally) -> Change:
    """`now` and `before` are the feature's steps."""
    if not now.any():
        return Change(NOT_GIVEN)
    novelty = _novelty(feature, now, before)
    if novelty.rates.moved:
        return Change(MOVED, novelty)
    events = sorted(_events(feature, now, before), key=lambda each: -each.rates.certainty)
    for event in events:
        if event.rates.moved:
            return Change(MOVED, event)
    for event in [*events, novelty]:
        if event.rates.suspicious:
            return Change(UNCLEAR, event)
    # Some of a feature's events are always rare. The one that varies most must be well measured.
    main = max((each.rates for each in events), key=lambda rates: rates.error * rates.weight)
    return Change(STEADY if main.weight and main.rules_out_doubling else UNCLEAR)


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def _novelty(feature: Compared, now: Tally, before: Tally) -> Event:
    """How often it has a value that training hardly saw."""
    new = unfamiliar_bins(before)
    now, before = (each[:, :TOO_OLD].sum(axis=(1, 2, 3))[:, None] for each in (now, before))
    commonest = int((now.sum(axis=(0, 1)) * new).argmax())
    words = f"is {_bin_in_words(feature, commonest)}"
    if np.count_nonzero(now.sum(axis=(0, 1)) * new) > 1:
        words += ", or otherwise new,"
    rates = compare(_trials(now, new), _trials(before, new), LEAST_UNFAMILIAR)
    return Event(f"{words} in RATE of the decisions", rates)


def _events(feature: Compared, now: Tally, before: Tally) -> Iterator[Event]:
    starts = [each[:, 0] for each in (now, before)]
    steps = [each[:, 1:TOO_OLD] for each in (now, before)]
    everything = np.ones(feature.size + 1, bool)
    all_steps = compare(_trials(steps[0], everything), _trials(steps[1], everything), 0).weight

    def entering(bins: Flags, words: str) -> Event:
        ours, theirs = (_trials(each[..., ~bins, :], bins) for each in steps)
        rates = compare(ours, theirs, 0)
        least = _LEAST_OF_STEPS * all_steps / rates.weight if rates.weight else 1
        return Event(f"{words} at RATE of its chances", rates._replace(least=least))

    for bins, holds, begins, ends in _conditions(feature):
        yield entering(bins, begins)
        if ends:
            yield entering(~bins, ends)
        ours, theirs = (_trials(each, bins) for each in starts)
        rates = compare(ours, theirs, _LEAST_OF_STARTS)
        yield Event(f"{holds} at the start of RATE of the episodes", rates)


def _trials(steps: Tally, bins: Flags) -> Trials:
    """Every axis between the row and the bin parts the strata."""
    steps = steps.reshape(len(steps), -1, len(bins))
    return Trials(steps[..., bins].sum(axis=-1), steps.sum(axis=-1))


def _conditions(feature: Compared) -> Iterator[_Condition]:
    bins = np.arange(feature.size + 1)
    if isinstance(feature, Category):
        # True comes before False, and so wins a tie.
        for index in reversed(range(feature.size)):
            value = _bin_in_words(feature, index)
            # With two values, one's end is the other's beginning.
            ends = f"stops being {value}" if feature.size > 2 else None
            yield _Condition(bins == index, f"is {value}", f"turns {value}", ends)
        return
    for index, edge in enumerate(feature.edges, 1):
        if edge == LARGEST:
            yield _Condition(bins >= index, "is infinite", "turns infinite", "turns finite")
        else:
            words = f"is {edge:.4g} or more", f"rises to {edge:.4g} or more"
            yield _Condition(bins >= index, *words, f"falls below {edge:.4g}")


def _bin_in_words(feature: Compared, index: int) -> str:
    if isinstance(feature, Category):
        return shortened(feature.values[index]) if index < feature.size else "a new value"
    edges = feature.edges
    if index >= len(edges):
        return "infinite" if index == len(edges) else "not a number"
    if edges[index] == LARGEST:
        return f"above {edges[index - 1]:.4g}" if index else "finite"
    low = f"{edges[index - 1]:.4g} or more and " if index else ""
    return f"{low}below {edges[index]:.4g}"
