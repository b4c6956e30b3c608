"""The rules that a learned table must beat, each with its number tuned."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.learning.simulator.sampler import Simulator
from bdi_pomdp.trials.statistics import paired_difference

CANDIDATES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_HEATS = 4
_LEAST_TRIALS = 4


def candidates(rules: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Every rule by the name that `evaluate` knows it by, once for each value of its number."""
    for key in values:
        if key not in rules:
            raise InputError(f"in the world's candidates: {unknown('rule', key, rules)}")
    found: dict[str, Any] = {}
    for key, rule in rules.items():
        name, colon, _ = key.partition(":")
        if colon:
            found |= {f"{name}:{value:.12g}": rule(value) for value in values.get(key, CANDIDATES)}
        elif values.get(key, True):
            found[name] = rule
    if not found:
        raise InputError("the world's candidates leave no rule; keep at least one")
    return found


def tune(simulator: Simulator, rules: Mapping[str, Any], decisions: float) -> list[str]:
    """The best rule of each family, the best of all first.

    After each heat the worse half drops out, and the rest get more trials. A rule whose trials
    do not end is left out.
    """
    scores: dict[str, Any] = {name: np.empty(0) for name in rules}
    running: list[str] = list(rules)
    out: list[str] = []
    for _ in range(_HEATS):
        trials = max(_LEAST_TRIALS, int(decisions / _HEATS / len(running) / simulator.length))
        results = simulator.scores([rules[name] for name in running], simulator.seeds(trials))
        for name, row in zip(running, results, strict=True):
            scores[name] = np.append(scores[name], row)
        running = [name for name in running if not np.isnan(scores[name]).any()]
        if not running:
            raise InputError("no rule brings every trial to its end; give the world a time limit")
        running.sort(key=lambda name: -scores[name].mean())
        # A rule that has so far done just what a better one did would only take up a place.
        twins = [
            name
            for place, name in enumerate(running)
            if any(np.array_equal(scores[name], scores[other]) for other in running[:place])
        ]
        kept = [name for name in running if name not in twins][: math.ceil(len(running) / 2)]
        kept = [name for name in kept if not _beaten(scores[name], scores[kept[0]])]
        out = [name for name in running if name not in kept] + out
        running = kept
        if len(running) == 1:
            break
    best: dict[str, str] = {}
    for name in running + out:
        best.setdefault(name.partition(":")[0], name)
    return list(best.values())


def _beaten(scores: Any, leader: Any) -> bool:
    return bool(paired_difference(leader, scores).interval(0.999)[0] > 0)
