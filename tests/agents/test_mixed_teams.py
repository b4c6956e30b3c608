"""Teams whose members each have a strategy of their own."""

import numpy as np
import pytest
from agents.team_worlds import Mine

import bdi_pomdp as bp
from bdi_pomdp.agents.strategies import Bold, Cautious, Every
from bdi_pomdp.agents.teams import Team
from bdi_pomdp.experiments.sweeps.planning import plan_experiment
from bdi_pomdp.policies.features import Category
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.trials.strategies import strategy_for

WORLD = "agents.team_worlds:Mine"


def table(*choices):
    """A policy by its choices without a plan and with one."""
    space = StateSpace([Category("has_plan", [False, True])])
    return Table.from_choices(space, ("act", "deliberate"), np.array(choices))


def restless(beliefs, intention):
    return True


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("bold+cautious", Team((Bold(), Cautious()))),
        (" Bold + every:3 ", Team((Bold(), Every(3)))),
        ("every:1e+1+every:+2", Team((Every(10), Every(2)))),
        ("every:1e+1", Every(10)),
    ],
)
def test_a_plus_joins_members_unless_it_is_a_sign(typed, meant):
    assert strategy_for(typed, Mine()) == meant


def test_all_spellings_of_a_team_give_the_same_trials_under_plain_labels(tmp_path):
    table(1, 1).save(file := tmp_path / "a+b.npz")
    agents = ["cautious+bold", [restless, "bold"], (table(1, 1), Bold()), [file, "bold"], str(file)]
    rows = bp.evaluate(world=Mine, agents=[*agents, "cautious"], trials=2, jobs=1)
    scores = rows.groupby("agent", sort=False).effectiveness.mean()
    assert list(scores.index[:4]) == [
        "cautious+bold",
        "restless+bold",
        "policy+Bold()",
        f"{file}+bold",
    ]
    assert len(set(scores[:4])) == len(set(scores[4:])) == 1
    assert scores.iloc[0] > scores.iloc[4]


def test_a_file_s_teams_resume_until_a_member_s_policy_changes(cli, tmp_path):
    (folder := tmp_path / "study").mkdir()
    table(1, 1).save(folder / "own.npz")
    (folder / "teams.toml").write_text(
        f'world = "{WORLD}"\ntrials = 2\n'
        '[agents]\nmixed = ["cautious", "bold"]\nlearned = "own.npz+bold"\n',
        "utf-8",
    )

    def ran():
        done = cli("evaluate", folder / "teams.toml", "-o", "out", "--jobs", 1, "--json")
        return done.json["ran"]

    assert [ran(), ran()] == [4, 0]
    table(1, 0).save(folder / "own.npz")
    assert ran() == 2


@pytest.mark.parametrize("verb", ["evaluate", "watch"])
@pytest.mark.parametrize(
    ("world", "agents", "message"),
    [
        (WORLD, "bold+bold+bold", "team of 3 does not fit a world with 2 members; give one"),
        (WORLD, "bold+cautios", "did you mean 'cautious'"),
        (WORLD, "bold+", "has a gap"),
        ("tileworld", "bold+cautious", "this world has one agent"),
    ],
)
def test_a_wrong_team_gets_one_line(cli, verb, world, agents, message):
    done = cli(verb, "--world", world, "--agents", agents)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err


def test_the_example_experiment_s_teams_fit_their_worlds(root):
    experiment = plan_experiment(root / "models/experiments/teams.toml", None, {}, None)
    assert [(each.world, len(each.labels)) for each in experiment.sweeps] == [
        ("mice", 5),
        ("phoenix", 4),
    ]
