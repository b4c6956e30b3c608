from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bdi_pomdp.experiments.paper import theory
from bdi_pomdp.experiments.paper.evidence import FAILS, HOLDS, INCONCLUSIVE, above, ahead, within
from bdi_pomdp.experiments.paper.scores import Scores
from bdi_pomdp.experiments.paper.studies import studies


def scores(means, spread=0.001):
    noise = np.random.default_rng(0).normal(size=(len(means), 50))
    noise -= noise.mean(axis=1, keepdims=True)
    return Scores({"dynamism": [*range(1, len(means) + 1)]}, np.c_[means] + spread * noise)


def test_verdicts():
    assert above(scores([0.1, 0.2])).verdict == HOLDS
    assert above(scores([0.1, 0.2], spread=1)).verdict == INCONCLUSIVE
    assert above(scores([0.1, -0.2, 0.3])) == (FAILS, "-0.200 ± 0.000 at worst (dynamism 2)")
    assert above(scores([0.0], spread=0)).verdict == FAILS
    assert within(scores([0.01, -0.01]), 0.02).verdict == HOLDS
    assert within(scores([0.01, -0.03]), 0.02).verdict == FAILS


def test_ahead_allows_a_tie_but_not_a_loss():
    assert ahead(scores([0, 0.1], spread=0)).verdict == HOLDS
    assert ahead(scores([-0.01, 0.5])).verdict == FAILS
    assert ahead(scores([0, 0], spread=0)).verdict == FAILS


def test_the_papers_formulas():
    assert theory.theoretical_effectiveness("bold", 30, 1) == pytest.approx(150 / (30 * 10))
    assert theory.theoretical_effectiveness("cautious", 30, 1) == pytest.approx(150 / (30 * 18))
    cells = np.arange(20)
    assert theory.visibility(0.25) == pytest.approx(np.mean(abs(cells - cells[:, None]) <= 5) ** 2)


def test_the_full_studies_are_the_papers_and_contain_the_quick_ones():
    full = studies(quick=False)
    assert (full["dynamism"].trials, full["agents"].trials) == (50, 25)
    assert full["dynamism"].settings["dynamism"] == list(range(1, 81))
    for name, quick in studies(quick=True).items():
        for setting, levels in quick.settings.items():
            assert set(np.atleast_1d(levels)) <= set(np.atleast_1d(full[name].settings[setting]))


def test_reproduce_draws_every_figure_and_finds_both_verdicts(cli, monkeypatch):
    def with_one_table(quick):
        chosen = studies(quick)
        chosen["compiled"].settings["dynamism"] = [20]
        return chosen

    monkeypatch.setattr("bdi_pomdp.experiments.paper.reproducing.studies", with_one_table)
    done = cli("reproduce", "--quick", "--trials", 6, "-o", "out", "--json")
    verdicts = {claim["says"]: claim["verdict"] for claim in done.json["claims"]}
    assert verdicts["Dynamism matters more than determinism."] == HOLDS
    assert verdicts["With free planning, `dds` beats cautious at any dynamism."] == FAILS
    assert list(pd.read_csv("out/claims.csv").verdict) == list(verdicts.values())
    figures = {"noise", *(f"figure-{number}" for number in (2, 3, 4, 5, 6, 7, 10, 11, 13, 14))}
    assert {path.stem for path in Path("out/figures").glob("*.pdf")} == figures
    assert "does not hold" in Path("out/report.html").read_text()
    assert "already holds" in cli("evaluate", "-o", "out").err
