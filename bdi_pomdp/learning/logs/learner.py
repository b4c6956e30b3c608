"""Learn a table from logs. With no simulator to try it in, the gain is only an estimate."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.formats.logs.reader import Labels, Logs
from bdi_pomdp.learning.drift.tallies import reference_for
from bdi_pomdp.learning.estimation import tables, trees
from bdi_pomdp.learning.estimation.action_values import ActionValues
from bdi_pomdp.learning.estimation.decisions import (
    CUT,
    ENDED,
    FINISHED,
    GOES_ON,
    Column,
    Decisions,
    Flags,
    Floats,
    Rows,
    Tree,
    ordered,
)
from bdi_pomdp.learning.estimation.estimator import Proposals, behaviour
from bdi_pomdp.learning.estimation.trees import Edges
from bdi_pomdp.learning.logs.clocks import without_clocks
from bdi_pomdp.learning.logs.conditions import levelled
from bdi_pomdp.learning.logs.coverage import LEAST_TRIES, Coverage
from bdi_pomdp.learning.logs.gain import Episodes, estimate_gains
from bdi_pomdp.learning.logs.plan_age import age_limit
from bdi_pomdp.learning.simulator.experience import Point
from bdi_pomdp.learning.verdict import Gain, Learned
from bdi_pomdp.policies.base import HAS_PLAN

BASELINE = "the logged behaviour"
ENDS = {None: ENDED, "goal": FINISHED, "limit": CUT}
# Standard errors by which a change must win.
CONFIDENCE = 1.0
# A longer log is learned from so many of its rows, in stretches spread evenly over it.
MOST_ROWS, _SAMPLED_STRETCHES = 200_000, 40
_LEAST_ROWS_FOR_A_GAIN = 100
_BEHAVIOUR_LEAVES = 128, 32, 8
# With more of the decisions than this against their state's usual choice, something else decided.
_UNEXPLAINED = 0.15
_NEGLIGIBLE = 0.01
# Planning takes time if a decision to plan lasts so many times as long as one to act.
_SLOWER = 1.2
_UNKNOWN = Gain(0, -math.inf, math.inf)


class _Finding(NamedTuple):
    tree: Tree
    gain: Gain
    over_usual: Gain
    missed: float = math.inf
    """Where the usual choices stay, the most that others might gain in an episode."""
    advice: str = ""


# With one thread the fits' sums, and so the table, do not depend on the number of cores.
@threadpool_limits.wrap(1)
def learn_from_logs(
    logs: Logs, edges: Edges, ends: str | None, progress: ShowProgress, *, curve: bool = False
) -> Learned:
    """With `curve`, the first eighth, quarter and half of the rows are learned from as well."""
    if ends not in ENDS:
        raise InputError(f"ends should be goal or limit, not {ends!r}")
    progress(0.4, "learning")
    everything = logged_decisions(logs, ENDS[ends])
    useful, episodes = without_clocks(everything, edges), Episodes.of(everything)
    edges = tables.checked_edges(useful.features, edges)
    decisions = _sampled(useful)
    logged = _behaviour(decisions)
    decisions, usual = replace(decisions, chances=decisions.answers(logged)), trees.rounded(logged)
    _warn(decisions)
    if ends is None:
        _warn_if_time_is_free(everything, episodes)
    finding = _find(decisions, episodes, logged, edges)

    changed = float(np.mean(decisions.answers(finding.tree) != decisions.answers(usual)))
    if changed:
        _warn_if_it_never_replans(finding.tree, decisions)
    verdict = _verdict(finding, changed, logs.rewards.mean() * episodes.rows)
    verdict = f"{verdict} {finding.advice}".rstrip()
    table = tables.to_table(finding.tree, everything, edges)
    table.reference = reference_for(table, everything)
    table.made_by.update(method="logs", decisions=len(everything), baseline=BASELINE)
    table.made_by.update(verdict=verdict, release=VERSION)
    points = [Point(len(decisions), *finding.gain)]
    for rows in (len(decisions) // part for part in (2, 4, 8) if curve):
        progress(0.8, "drawing the learning curve")
        first = decisions.take(slice(rows))
        points.insert(0, Point(rows, *_find(first, episodes, logged, edges).gain))
    return Learned(
        table,
        BASELINE,
        verdict,
        finding.gain,
        coverage=Coverage.of(everything, [finding.tree, logged], edges, len(decisions)),
        _curve=tuple(each for each in points if math.isfinite(each.low)),
        _sample=decisions,
    )


def _behaviour(decisions: Decisions) -> Tree:
    """The logged chances to deliberate, in as much detail as a table can hold."""
    for leaves in _BEHAVIOUR_LEAVES:
        tree = behaviour(decisions, leaves)
        if tables.fits_a_table(tree, decisions):
            break
    return tree


def _find(decisions: Decisions, episodes: Episodes, logged: Tree, edges: Edges) -> _Finding:
    usual = trees.rounded(logged)
    if not len(decisions) or not _supported(decisions).any():
        return _Finding(usual, _UNKNOWN, _UNKNOWN)
    decisions = levelled(decisions)
    limit = age_limit(decisions, usual, edges)

    def learner(rows: Decisions) -> tuple[Tree, ActionValues]:
        # The logged agent's own values are the best known, so policy iteration starts there.
        proposals = Proposals(
            rows, usual, edges, confidence=CONFIDENCE, start=logged, supported=_supported(rows)
        )
        return limit.imposed(proposals.best, rows) if limit else proposals.best, proposals.values

    tree, values = learner(decisions)
    advice = limit.advice() if limit and limit.bounds(tree) else ""
    if len(decisions) < _LEAST_ROWS_FOR_A_GAIN:
        return _Finding(tree, _UNKNOWN, _UNKNOWN, advice=advice)
    gains = estimate_gains(decisions, episodes, tree, usual, learner)
    # Held-out rows must bear a change out by about a standard error, unless the usual choices are
    # no safe place to go back to.
    borne_out = gains.over_usual.mean > -gains.over_usual.low or gains.of_usual.high < 0
    if tree == usual or not borne_out:
        missed = episodes.rows * _most_to_gain(values, decisions, decisions.answers(usual))
        missed = max(missed, gains.over_usual.mean)
        return _Finding(usual, gains.of_usual, gains.over_usual, missed, advice)
    return _Finding(tree, gains.over_logged, gains.over_usual, advice=advice)


def _most_to_gain(values: ActionValues, decisions: Decisions, usual: Floats) -> float:
    """In a decision, to first order, if the other choice is two standard errors better than it
    seems."""
    values.evaluate(usual)
    advantages, errors = values.advantages()
    # The fit takes an advantage that noise drowns for a certain zero.
    luck = decisions.choices - decisions.chances
    least = np.linalg.norm(luck * values.residuals(decisions, usual, decay=0)) / (luck @ luck)
    hopes = advantages * (1 - 2 * usual) + 2 * np.sqrt(np.mean(errors**2, axis=1) + least**2)
    return float(np.maximum(hopes, 0).mean())


def _supported(decisions: Decisions) -> Flags:
    """The rows in whose leaf of the logged behaviour each choice was tried often enough."""
    leaves = np.unique(decisions.chances, return_inverse=True)[1]
    # An agent that nearly always deliberates has one leaf, yet may never have acted without a plan.
    leaves = 2 * leaves + _has_plan(decisions)
    tries = np.bincount(2 * leaves + decisions.choices, minlength=2 * leaves.max() + 2)
    return (tries.reshape(-1, 2).min(axis=1) >= LEAST_TRIES)[leaves]


def _has_plan(decisions: Decisions) -> Flags:
    column = decisions.features.get(HAS_PLAN)
    return column.values > 0 if column else np.ones(len(decisions), bool)


def logged_decisions(logs: Logs, end: int) -> Decisions:
    """The rows, episode by episode. Those of several episodes may have been interleaved."""
    in_order = (np.diff(logs.episodes) >= 0).all()
    order = slice(None) if in_order else np.argsort(logs.episodes, kind="stable")
    ends = np.where(np.diff(logs.episodes[order], append=-1), end, GOES_ON).astype(np.int8)
    features = {name: _column(each, order) for name, each in logs.features.items()}
    rows = logs.deliberated[order], logs.rewards[order], logs.durations[order]
    return Decisions(features, *rows, ends, np.zeros(len(ends))).with_ends_inferred()


def _column(logged: Labels | Floats, order: slice | Rows) -> Column:
    if not isinstance(logged, Labels):
        return Column(logged[order])
    labels = ordered(logged.values)
    places = {label: float(place) for place, label in enumerate(labels)}
    return Column(np.array([places[each] for each in logged.values])[logged.codes[order]], labels)


def _sampled(decisions: Decisions) -> Decisions:
    if len(decisions) <= MOST_ROWS:
        return decisions
    length = MOST_ROWS // _SAMPLED_STRETCHES
    firsts = np.linspace(0, len(decisions) - length, _SAMPLED_STRETCHES).astype(int)
    return decisions.take((firsts[:, None] + np.arange(length)).ravel())


def _warn(decisions: Decisions) -> None:
    if len(decisions) >= _LEAST_ROWS_FOR_A_GAIN and decisions.ends.all():
        message = "every episode has one row, so nothing is learned of what a choice leads to"
        warnings.warn(message, Note, stacklevel=2)
    if (unexplained := np.minimum(decisions.chances, 1 - decisions.chances).mean()) > _UNEXPLAINED:
        message = (
            f"{unexplained:.0%} of the logged choices differ from the usual one in their state; "
            "unless that was chance, add what the agent went by, or the estimate will mislead"
        )
        warnings.warn(message, Note, stacklevel=2)


def _warn_if_time_is_free(decisions: Decisions, episodes: Episodes) -> None:
    """Sessions of uneven length look like episodes that finish, where only the total counts."""
    planned, durations = decisions.choices, decisions.durations
    if episodes.cut > 0.5 or planned.all() or not planned.any():
        return
    slow = durations[planned].mean() > _SLOWER * durations[~planned].mean()
    if slow and np.median(decisions.rewards[planned]) >= 0 < decisions.rewards.mean():
        cause = (
            "the episodes differ in length, so they are taken to finish by themselves, and the "
            "time that plans take then costs nothing"
        )
        remedies = [
            Give("ends", "limit", "to win most in a unit of time"),
            Give("ends", "goal", "if only an episode's total counts"),
        ]
        warnings.warn(Note(cause, remedies=remedies), stacklevel=2)


def _warn_if_it_never_replans(tree: Tree, decisions: Decisions) -> None:
    """A short log shows at once what plans cost, and only later what they save."""
    if not decisions.answers(tree)[_has_plan(decisions)].any():
        message = (
            "the table never re-plans, though the logs cannot show what becomes of plans that "
            "are kept for longer than theirs; log more, with a longer interval, before using it"
        )
        warnings.warn(message, Note, stacklevel=2)


def _verdict(finding: _Finding, changed: float, logged: float) -> str:
    _, gain, over_usual, missed, _ = finding
    if not changed:
        opening = "The logs show no better choice in any state, so the table repeats the usual one."
        if math.isinf(gain.high):
            return f"{opening} That may be too little data: log more of both choices."
        if missed <= _NEGLIGIBLE * abs(logged):
            return (
                f"{opening} There is no gain of over {_NEGLIGIBLE:.0%} in sight, so a longer log "
                "is unlikely to help."
            )
        most = f"{gain.shown(missed)} an episode, on the logged {gain.shown(logged)},"
        return f"{opening} They show no gain, though up to {most} may be there; log more."
    opening = f"The table departs from the usual choice in {changed:.1%} of the logged decisions."
    if math.isinf(gain.high):
        return f"{opening} The logs are too short to estimate the gain."
    estimate = (
        f"Its gain is an estimate, not a measurement: {gain} an episode, "
        f"on the logged {gain.shown(logged)}."
    )
    # Merely to stop exploring is a gain over the logged agent, and no reason to change its rule.
    if gain.low > 0 and over_usual.low > 0:
        return f"{opening} {estimate} Try it before relying on it."
    if gain.low > 0:
        estimate += f" Over the usual choices, without exploration, it is {over_usual}."
    most = over_usual.shown(over_usual.high)
    return f"{opening} {estimate} That shows no gain, though up to {most} may be there; log more."
