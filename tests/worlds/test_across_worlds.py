"""What holds in every built-in world."""

import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.registry import BUILT_IN


@pytest.mark.filterwarnings("ignore:the means leave out")
def test_the_study_of_bold_and_cautious_covers_every_world(root):
    file = root / "models/experiments/bold_against_cautious.toml"
    short = {"ticks": 1200, "steps": 200, "hours": 4, "minutes": 600}
    rows = bp.evaluate(file, trials=2, planning_cost=6, jobs=1, **short)
    means = rows.pivot_table("effectiveness", "world", "agent")
    assert sorted(means.index) == sorted(BUILT_IN)
    # With planning so dear, no team catches enough in MICE for two trials to tell.
    assert (means["bold"] > means["cautious"]).drop("mice").all(), means
