"""The paper's sweeps, at the settings of its tables 1 and 2."""

from collections.abc import Mapping
from typing import NamedTuple

PLANNING_COSTS = [0, 1, 2, 4]
FIXED = ["bold", "cautious"]
# `nearer-hole` stands in for Kinny and Georgeff's best strategy in figure 13.
FLEXIBLE = ["dds", "paper", "nearer-hole"]


class Study(NamedTuple):
    agents: list[str]
    trials: int
    settings: Mapping[str, object]
    seed_shift: int = 0


def studies(quick: bool) -> dict[str, Study]:
    """The quick studies are a part of the full ones, so a full run reuses their trials."""
    coarse = [1, 5, 10, 15, 20, 30, 40, 60, 80]
    dynamism = coarse if quick else list(range(1, 81))
    shares, coarse_shares = _shares(10 if quick else 20), _shares(5 if quick else 10)
    trials = 20 if quick else 50
    calm = {"dynamism": 1, "planning_cost": PLANNING_COSTS}

    def surface(**settings: object) -> Study:
        # Other seeds than the curves', or their agreement would be no test.
        return Study(FIXED, trials, {"dynamism": 1, "planning_cost": [0, 4], **settings}, 1)

    # Each condition of `compiled` takes a table of its own.
    tables = {"dynamism": coarse, "planning_cost": PLANNING_COSTS}
    few_tables = {"dynamism": [10, 20], "planning_cost": [4]}
    return {
        "dynamism": Study(FIXED, trials, {**calm, "dynamism": dynamism}),
        "accessibility": Study(FIXED, trials, {**calm, "accessibility": shares}),
        "determinism": Study(FIXED, trials, {**calm, "determinism": shares}),
        "noise": Study(FIXED, trials, {**calm, "noise": shares}),
        "lasting-holes": Study(FIXED, trials, {**calm, "determinism": 0.2, "life": 15_000}),
        "dynamism-accessibility": surface(dynamism=coarse, accessibility=coarse_shares),
        "accessibility-determinism": surface(
            accessibility=coarse_shares, determinism=coarse_shares
        ),
        "dynamism-determinism": surface(dynamism=coarse, determinism=coarse_shares),
        "agents": Study(FIXED + FLEXIBLE, 25, {**calm, "dynamism": dynamism}),
        "compiled": Study(["compiled"], 25, few_tables if quick else tables),
    }


def _shares(steps: int) -> list[float]:
    return [step / steps for step in range(steps + 1)]
