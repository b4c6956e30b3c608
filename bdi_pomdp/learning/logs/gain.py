"""Estimate from logs alone what a table would gain.

The table that looks best on some rows is flattered by those rows. So each part of the logs is held
out in turn, a table π is learned from the rest, and each held-out row is credited with

    (π(s) − a)·A(s) + (w(s, a) − 1)·δ.

A is the estimated advantage of deliberating under π, δ the one-step error of the estimated values,
and w how much more often π would make the row's choice in such a state than the logged agent did.
The sum is the doubly robust estimate of π's gain (Kallus and Uehara 2022): it is right if either
the values or the ratios are. The spread over stretches of the logs gives the interval.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bdi_pomdp.learning.estimation.action_values import ActionValues
from bdi_pomdp.learning.estimation.decisions import (
    CUT,
    GOES_ON,
    Decisions,
    Flags,
    Floats,
    Rows,
    Tree,
)
from bdi_pomdp.learning.verdict import Gain
from bdi_pomdp.trials.statistics import estimate

STRETCHES = 20
# In a long log, half of the rows teach about as much as all.
_FOLDS, _FEWER_FOLDS, _LONG = 4, 2, 50_000
# Ratios are estimated for groups of states of like value, each with about so many rare choices.
_TRIES_A_GROUP, _MOST_LEVELS = 30, 12

# Where all episodes finish, a policy's may not.
_LEAST_CUT = 0.02
# In a shorter episode, the mean error is mostly that of its few choices.
_ROWS_FOR_A_RATE = 20

Learner = Callable[[Decisions], tuple[Tree, ActionValues]]


class Gains(NamedTuple):
    """In reward per episode: the table's gains over the logged agent and over its usual choices,
    and the gain of keeping to those."""

    over_logged: Gain
    over_usual: Gain
    of_usual: Gain


class _HeldOut(NamedTuple):
    """What a policy and its estimated values say of rows that neither was fitted to."""

    choices: Flags
    advantages: Floats
    errors: Floats
    values: Floats
    """Of the states, less their mean."""
    ranks: Floats
    """Of the state's value among the rows, from 0 to 1."""


class Episodes(NamedTuple):
    """Of the whole log: an episode's mean number of rows, and the share that a limit cut."""

    rows: float
    cut: float

    @classmethod
    def of(cls, decisions: Decisions) -> Self:
        count = np.count_nonzero(decisions.ends)
        return cls(len(decisions) / count, np.count_nonzero(decisions.ends == CUT) / count)


def estimate_gains(
    decisions: Decisions, episodes: Episodes, table: Tree, usual: Tree, learner: Learner
) -> Gains:
    """The gains of a table that the learner made from all of these decisions."""
    bounds = np.linspace(0, len(decisions), STRETCHES + 1).astype(int)
    stretches = np.repeat(np.arange(STRETCHES), np.diff(bounds))
    folds = _FOLDS if len(decisions) < _LONG else _FEWER_FOLDS
    parts, order = [], []
    for fold in range(folds):
        held = stretches % folds == fold
        kept, rows = decisions.take(~held), decisions.take(held)
        own, values = learner(kept)
        parts.append(_held_out([own, table, usual], values, kept, rows))
        order.append(np.flatnonzero(held))
    places = np.argsort(np.concatenate(order))
    # A stretch's last row has no successor among those held out with it.
    whole = np.isin(np.arange(len(decisions)), bounds[1:] - 1, invert=True)
    scale = STRETCHES * episodes.rows / len(decisions)
    sums = []
    for each in zip(*parts, strict=True):
        joined = _HeldOut(*(np.concatenate(field)[places] for field in zip(*each, strict=True)))
        credits = _credits(decisions, episodes, joined._replace(errors=joined.errors * whole))
        sums.append(scale * np.bincount(stretches, credits, STRETCHES))
    folded, final, kept_to = sums
    return Gains(
        _spanning(folded, final),
        _spanning(folded - kept_to, final - kept_to),
        _spanning(kept_to, kept_to),
    )


def _spanning(folded: Floats, final: Floats) -> Gain:
    """The folds' tables had less to learn from, and the final one has seen the held-out rows. So
    its gain lies between the two estimates, and the interval spans both of theirs."""
    (low, high), (other_low, other_high) = estimate(folded).interval(), estimate(final).interval()
    return Gain(float(folded.mean()), float(min(low, other_low)), float(max(high, other_high)))


def _held_out(
    trees: Sequence[Tree], values: ActionValues, kept: Decisions, rows: Decisions
) -> list[_HeldOut]:
    found: list[_HeldOut] = []
    for tree in trees:
        if (first := trees.index(tree)) < len(found):
            found.append(found[first])
            continue
        values.evaluate(kept.answers(tree))
        choices = rows.answers(tree)
        acting, deliberating = values.predict(rows).T
        level = np.where(choices, deliberating, acting)
        ranks = np.searchsorted(np.sort(level), level) / len(level)
        errors = values.residuals(rows, choices, decay=0)
        found.append(
            _HeldOut(choices > 0, deliberating - acting, errors, level - level.mean(), ranks)
        )
    return found


def _credits(decisions: Decisions, episodes: Episodes, held: _HeldOut) -> Floats:
    chances = decisions.chances
    rare = np.minimum(chances, 1 - chances).sum()
    levels = int(np.clip(rare / _TRIES_A_GROUP, 2, _MOST_LEVELS))
    odds = np.round(special.logit(np.clip(chances, 0.005, 0.995))).astype(int)
    kinds = 2 * odds + held.choices
    groups = np.unique(kinds * levels + (held.ranks * levels).astype(int), return_inverse=True)[1]
    ratios = _ratios(decisions, episodes, groups, held.choices)
    # One row in a state that the log hardly met must not outweigh all the others.
    ratios = np.minimum(ratios, np.sqrt(len(ratios)))
    # The values count what a state would go on to earn, and at a limit that is lost.
    errors = held.errors - held.values * episodes.cut / episodes.rows
    errors -= episodes.cut * _steady_part(errors, decisions)
    return (1.0 * held.choices - decisions.choices) * held.advantages + (ratios - 1) * errors


def _steady_part(errors: Floats, decisions: Decisions) -> Floats:
    """Each row's share, by its duration, of the errors of its episode.

    Some episodes are richer than others throughout, as in fair weather. Up to a limit, every policy
    has the same time in each, so this part holds no gain. It only magnifies the ratios' errors.
    """
    episode = decisions.episode_numbers()
    times = np.bincount(episode, decisions.durations)
    long = (np.bincount(episode) >= _ROWS_FOR_A_RATE) & (times > 0)
    rates = np.divide(np.bincount(episode, errors), times, out=np.zeros(len(times)), where=long)
    return rates[episode] * decisions.durations


def _ratios(decisions: Decisions, episodes: Episodes, groups: Rows, choices: Flags) -> Floats:
    """For each row, the policy's visits to its group and choice over the logged agent's, both in
    the semi-Markov chain that the counts suggest."""
    count, ends = groups.max() + 1, decisions.ends
    pairs, pace = 2 * groups + decisions.choices, decisions.durations.mean()
    tries = np.bincount(pairs, minlength=2 * count).reshape(count, 2)
    # A limit is taken to strike at any time alike.
    hazard = max(episodes.cut, _LEAST_CUT) / episodes.rows
    discounts = np.exp(-hazard * np.maximum(decisions.durations / pace, 0.01))
    flows: Floats = np.zeros((2 * count, count))
    np.add.at(flows, (pairs, np.roll(groups, -1)), discounts * (ends == GOES_ON))
    # What follows a cut is unknown. One count of a typical state keeps a rare one from trapping.
    was_cut = np.bincount(pairs, ends == CUT, 2 * count) > 0
    flows += np.outer(was_cut, tries.sum(axis=1) / len(pairs)) * discounts.mean()
    flows /= np.maximum(np.bincount(pairs, ends != CUT, 2 * count) + was_cut, 1)[:, None]
    starts = np.bincount(groups, np.roll(ends, 1) != GOES_ON, count)

    def visits(shares: Floats) -> Floats:
        moves = np.einsum("ga,gah->gh", shares, flows.reshape(count, 2, count))
        return (np.linalg.solve(np.eye(count) - moves.T, starts)[:, None] * shares).ravel()

    logged = tries / tries.sum(axis=1, keepdims=True)
    wanted = np.zeros((count, 2))
    wanted[groups, choices.astype(int)] = 1
    # Where the policy's choice was never tried, only the estimated values can speak.
    wanted = np.where((wanted * tries).any(axis=1, keepdims=True), wanted, logged)
    return visits(wanted)[pairs] / np.maximum(visits(logged)[pairs], 1e-300)
