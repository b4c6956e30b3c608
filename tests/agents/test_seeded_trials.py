"""A seed means the same trial in every release, or stored trials could not be mixed with new."""

import pandas as pd
import pytest

import bdi_pomdp as bp

SETTINGS = {"tileworld": {"grid": 8, "determinism": 0.9, "noise": 0.1}, "classic": {}, "city": {}}


@pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
@pytest.mark.parametrize("world", SETTINGS)
def test_the_rows_are_those_of_the_first_release(world, root):
    stored = pd.read_csv(root / "tests" / "fixtures" / "seeded-trials.csv").query("world == @world")
    agents = list(stored.agent.unique())
    rows = bp.evaluate(world=world, agents=agents, trials=2, seed=7, ticks=3000, **SETTINGS[world])
    pd.testing.assert_frame_equal(
        rows.assign(world=world)[stored.columns],
        stored.reset_index(drop=True),
        check_dtype=False,
        check_categorical=False,
        rtol=1e-12,
    )
