"""The experience as a result: the table, its scores and the verdict."""

from bdi_pomdp.common.version import VERSION
from bdi_pomdp.learning.drift.tallies import reference_for
from bdi_pomdp.learning.estimation import trees
from bdi_pomdp.learning.simulator import findings, judging
from bdi_pomdp.learning.simulator.experience import Contender, Experience
from bdi_pomdp.learning.simulator.findings import UNKNOWN, Evidence, Finding
from bdi_pomdp.learning.simulator.search import is_threshold
from bdi_pomdp.learning.simulator.training_data import TrainingData
from bdi_pomdp.learning.verdict import Learned

# A budget of fewer trials than the first leaves none to learn from. The second is the advice.
_LEAST_TRIALS, _ENOUGH_TRIALS = 30, 100


def result(data: TrainingData, stopped: str | None, notes: tuple[str, ...]) -> Learned:
    experience = data.experience
    judged = judging.outcome(experience)
    finding, rule = _finding(experience, judged), judged.policy.rule
    verdict = finding.verdict + _too_small(experience)
    if stopped == "interrupt":
        verdict = f"Stopped after {experience.spent:,} decisions. {finding.verdict}"
    table, sample = data.table(judged.policy)
    table.reference = reference_for(table, sample)
    decisions = experience.spent if stopped else experience.budget or experience.spent
    table.made_by |= {"method": "simulator", **experience.world}
    table.made_by |= {"decisions": decisions, "seed": experience.seed, "baseline": rule}
    table.made_by |= {"verdict": verdict, "release": VERSION}
    tuning = {name: experience.tuning[Contender.of(name)].scores for name in experience.rules}
    return Learned(
        table,
        rule,
        verdict,
        finding.gain,
        findings.with_unjudged(finding.scores, tuning, rule),
        decisions=experience.spent,
        stopped=stopped,
        notes=notes,
        _threshold=finding.threshold,
        _curve=tuple(experience.curve),
        _sample=sample,
        _experience=experience,
    )


def _finding(experience: Experience, judged: judging.Judged) -> Finding:
    policy, scores, finalists = judged
    rivals = [each.rule for each in finalists if each.is_rule]
    if len(scores.get(policy, ())) < 2 or not rivals:
        what = f"repeats {policy.rule}" if policy.is_rule else "is the best so far"
        verdict = f"There is too little data for a verdict. The table {what}, and was not judged."
        return Finding(verdict, UNKNOWN, {})
    threshold = next((each for each in [policy, *finalists] if is_threshold(each.tree)), None)
    if policy.is_rule:
        alternative = next((each for each in finalists if not each.is_rule), None)
    else:
        alternative = None if threshold == policy else threshold
    evidence = Evidence(
        scores[policy],
        {each.rule: row for each, row in scores.items() if each.is_rule},
        rivals,
        policy.rule if policy.is_rule else None,
        scores[alternative] if alternative else None,
        trees.in_words(threshold.tree) if threshold else None,
        experience.promising,
    )
    return findings.find(evidence, experience.spent)


def _too_small(experience: Experience) -> str:
    if not experience.longest_trial:
        return " The budget is too small: not one trial ended within it."
    if experience.spent >= _LEAST_TRIALS * experience.mean_trial:
        return ""
    enough = float(f"{_ENOUGH_TRIALS * experience.mean_trial:.1g}")
    return (
        f" The budget is too small for trials of {experience.mean_trial:,.0f} decisions; "
        f"give {enough:,.0f} or more, or shorten the trials."
    )
