"""The judging trials in words: a gain, no gain, or too little data to tell."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from bdi_pomdp.learning.estimation.decisions import Floats
from bdi_pomdp.learning.verdict import LEARNED, Gain, Score
from bdi_pomdp.trials.statistics import paired_difference

UNKNOWN = Gain(0.0, -math.inf, math.inf)
# A gain below this share of the rule's score is not worth a larger budget.
_NEGLIGIBLE = 0.02
# In fewer trials, differences may all be equal by luck, and an interval of no width would mislead.
_TRIALS_TO_TRUST_A_TIE = 10


class Evidence(NamedTuple):
    """Each agent's scores in the same trials, of which some ran only the first."""

    table: Floats
    rules: Mapping[str, Floats]
    rivals: list[str]
    """The rules that ran to the end."""
    repeats: str | None = None
    """The rule that the table is, if any."""
    alternative: Floats | None = None
    """If so the best learned policy, and otherwise the best threshold that the table is not."""
    threshold: str | None = None
    """That threshold in words, or the table if it is one."""
    promising: bool = False


class Finding(NamedTuple):
    verdict: str
    gain: Gain
    scores: dict[str, Score]
    threshold: tuple[str, Score] | None = None


def find(evidence: Evidence, spent: int) -> Finding:
    table = evidence.table
    scores = {name: _score(table, row) for name, row in {LEARNED: table, **evidence.rules}.items()}
    scores = dict(sorted(scores.items(), key=lambda item: -item[1].effectiveness))
    if evidence.repeats:
        return _no_change(evidence, evidence.repeats, scores, spent)
    best = min(evidence.rivals, key=lambda name: scores[name].gain.mean)
    unbeaten = [name for name in [best, *evidence.rivals] if not scores[name].gain.low > 0]
    unbeaten += [name for name in evidence.rules if scores[name].gain.high < 0]
    rival = unbeaten[0] if unbeaten else best
    theirs, gain = scores[rival]
    figures = (
        f"the table scores {gain.shown(scores[LEARNED].effectiveness)} and {rival} "
        f"{gain.shown(theirs)} in {min(len(table), len(evidence.rules[rival])):,} fresh trials"
    )
    threshold, tried, remark = None, "tried", ""
    if evidence.threshold and evidence.alternative is None:
        threshold = evidence.threshold, scores[LEARNED]
        remark = f" It is one threshold: deliberate when {evidence.threshold}."
    elif evidence.threshold and evidence.alternative is not None:
        threshold = evidence.threshold, _score(table, evidence.alternative)
        lead = threshold[1].gain
        tried = "tried" if lead.low > 0 else "offered"
        remark = f" Over the best threshold, {evidence.threshold}, it gains {lead}"
        remark += "." if lead.low > 0 else ", so that may do as well."
        if not any(lead):
            remark = f" The best threshold, {evidence.threshold}, scored the same in every trial."
    if not unbeaten:
        # A rule that lost in tuning runs few trials, and may yet look better than those that won.
        close = [name for name in evidence.rules if scores[name].gain.mean < gain.mean]
        close = [name for name in close if not scores[name].gain.low > 0]
        beaten = rival if close else f"every rule {tried}"
        verdict = f"The table beats {beaten}: {figures}, a gain of {gain}"
        verdict += f", or {gain.mean / abs(theirs):.1%}." if theirs else "."
        if close:
            verdict += f" In fewer trials, its lead over {' and '.join(close)} is not significant."
    elif gain.high < 0:
        verdict = f"{rival} does better than the table: {figures}, a difference of {gain}."
    else:
        verdict = (
            f"{rival} does as well, as far as the trials tell: {figures}, a difference of {gain}. "
        )
        verdict += _outlook(gain, theirs, spent, evidence.promising)
    return Finding(verdict + remark, scores[best].gain, scores, threshold)


def with_unjudged(
    scores: Mapping[str, Score], tuning: Mapping[str, Floats], baseline: str
) -> dict[str, Score]:
    """Add the rules that were not judged, as they did in tuning, with no interval."""
    if baseline not in tuning:
        return dict(scores)
    level = scores[baseline].effectiveness if baseline in scores else float(tuning[baseline].mean())
    ours = scores.get(LEARNED, Score(level, UNKNOWN))
    found = {LEARNED: ours, **scores}
    for name, row in tuning.items():
        theirs = level - _score(tuning[baseline], row).gain.mean
        found.setdefault(name, Score(theirs, UNKNOWN._replace(mean=ours.effectiveness - theirs)))
    return dict(sorted(found.items(), key=lambda item: -item[1].effectiveness))


def _no_change(evidence: Evidence, rule: str, scores: dict[str, Score], spent: int) -> Finding:
    """The table is a rule. What could have been missed shows in its best challenger."""
    table, own = evidence.table, scores[LEARNED].effectiveness
    others = [evidence.rules[name] for name in evidence.rivals if name != rule]
    if evidence.alternative is not None and _tells(_score(evidence.alternative, table).gain):
        others = [evidence.alternative]
    tried = max(filter(_tells, (_score(row, table).gain for row in others)), default=UNKNOWN)
    # Even a clear loser shows how small a gain the trials would have told from luck.
    margin = (tried.high - tried.low) / 2
    gain = Gain(0.0, -margin, max(tried.high, margin))
    verdict = (
        f"{rule} does as well: no change to it showed a gain, so the table repeats it. "
        f"It scores {gain.shown(own)} in {len(table):,} fresh trials. "
    )
    hopeful = Gain(max(tried.mean, 0), *gain[1:])
    return Finding(verdict + _outlook(hopeful, own, spent, evidence.promising), gain, scores)


def _tells(gain: Gain) -> bool:
    """A challenger shows nothing if it has no interval, or did just the same and so is a copy."""
    return any(gain) and math.isfinite(gain.high)


def _outlook(gain: Gain, score: float, spent: int, promising: bool) -> str:
    """How large a gain could have been missed, and whether a larger budget would find it."""
    if not any(gain) and promising:
        return "They scored the same in every trial, so they differ only in rare states."
    if not any(gain):
        return "Nothing tried did better in any trial, so a larger budget is unlikely to help."
    if math.isinf(gain.high):
        return "There is too little data to say how large a gain could have been missed."
    missed = gain.shown(gain.high) + (f" ({gain.high / abs(score):.1%})" if score else "")
    negligible = _NEGLIGIBLE * abs(score)
    if gain.high <= negligible:
        return (
            f"There is no gain to speak of: one above {missed} would have shown, "
            "so a larger budget is unlikely to help."
        )
    # Margins shrink with the root of the budget.
    margin = (gain.high - gain.low) / 2
    times = min(max((1.5 * margin / max(gain.mean, negligible, margin / 3)) ** 2, 2), 20)
    more = f"about {float(f'{times * spent:.1g}'):,.0f} decisions"
    advice = (
        f"A larger budget is likely to help, since the estimates point to a gain; try {more}."
        if promising
        else f"Nothing points to one, so a larger budget may only rule it out; that takes {more}."
    )
    bound = f"a gain of up to {missed} could have been missed"
    return f"There is too little data to tell: {bound}. {advice}"


def _score(table: Floats, other: Floats) -> Score:
    """The other's effectiveness is the table's less the gain, so that all are on the same seeds."""
    trials = min(len(table), len(other))
    difference = paired_difference(table[:trials], other[:trials])
    varies = difference.error > 1e-12 * abs(table[:trials]).max(initial=0)
    known = trials > 1 and (varies or other is table or trials >= _TRIALS_TO_TRUST_A_TIE)
    low, high = map(float, difference.interval()) if known else UNKNOWN[1:]
    return Score(float(table.mean() - difference.mean), Gain(float(difference.mean), low, high))
