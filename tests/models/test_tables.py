"""An MDP as a table with a row for each transition."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

import bdi_pomdp as bp

pytestmark = pytest.mark.filterwarnings("error::bdi_pomdp.Note")

CSV = """state,action,next_state,probability,reward
new,run,new,0.7,5
new,run,worn,0.3,5
new,fix,new,1,-3
worn,run,new,0.1,1
worn,run,worn,0.9,1
worn,fix,new,1,-1
"""
FRAME = pd.read_csv(io.StringIO(CSV))
VALUES = pytest.approx([37.2441, 32.5197], abs=1e-4)


@pytest.fixture
def read(tmp_path):
    def read(content, name="machine.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return bp.read_model(tmp_path / name, discount=0.9, **options)

    return read


def values(model, states=("new", "worn")):
    return [bp.solve(model).value(state) for state in states]


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.iloc[::-1, ::-1],
        FRAME.set_index(["state", "action"]),
        FRAME.astype({"state": "category"}).convert_dtypes(),
        FRAME.to_dict("records"),
        FRAME.to_dict("list"),
        list(FRAME.itertuples(index=False, name=None)),
    ],
)
def test_in_python(table):
    assert values(bp.MDP.from_table(table, 0.9)) == VALUES


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        ("Machine\n\n" + CSV.replace(",", ";").replace(".", ",") + ";;;;\n").encode("utf-8-sig"),
        CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CSV.replace("next_state,probability", "Next State, Prob").replace("0.7", "70%"),
        CSV.replace("0.1", "1/10").replace("worn,fix", " worn ,fix"),
        CSV.replace("new,fix,new,1,-3", "new,fix,new,.5,-2\nnew,fix,new,.5,-4\nnew,fix,worn,0,"),
        FRAME.to_csv(),
        gzip.compress(CSV.encode()),
    ],
)
def test_as_spreadsheets_save_it(read, content):
    assert values(read(content)) == VALUES


def test_whole_numbers_are_numbers(read):
    assert bp.solve(read(CSV.replace("new", "1").replace("worn", "0"))).values[::-1] == VALUES
    assert values(read(CSV.replace("new", "20").replace("worn", "10")), [20, 10]) == VALUES
    assert values(read(CSV.replace("new", "01").replace("worn", "NA")), ["01", "NA"]) == VALUES


def test_costs_durations_and_unavailable_actions_come_back(tmp_path):
    names = {"state_names": ["=é", 'a,"b"'], "action_names": ["x", "y"]}
    moves = [[[1 / 3, 2 / 3], [0, 1]], np.eye(2)]
    model = bp.MDP(moves, [[0.1, 2], [3, np.inf]], durations=[[2, 1]] * 2, costs=True, **names)
    bp.write_model(model, tmp_path / "m.csv")
    copy = bp.read_model(tmp_path / "m.csv")
    assert (copy.costs, copy.state_names) == (True, model.state_names)
    assert all(map(np.array_equal, copy.pairs, model.pairs))
    assert np.array_equal(copy.duration_table(), model.duration_table())


def test_what_is_assumed_is_said(read):
    with pytest.warns(bp.Note, match="line 7: next state 'scrap' has no rows.*terminal"):
        assert bp.solve(read(CSV.replace("worn,fix,new", "worn,fix,scrap"))).value("scrap") == 0
    with pytest.warns(bp.Note, match="'fix' and 'Fix' were taken as two actions"):
        read(CSV.replace("worn,fix", "worn,Fix"))
    with pytest.warns(bp.Note, match="does not use the column 'gain'; give columns="):
        read(CSV.replace("reward", "gain"))
    assert values(read(CSV.replace("reward", "gain"), columns={"reward": "gain"})) == VALUES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.3", "0.2", "line 2: the probabilities of state 'new', action 'run' sum to 0.9"),
        ("0.3", "-0.3", "line 3: probability should be a number from 0 to 1"),
        ("0.3,5", "0.3,", "line 3: reward should be a number, not empty"),
        ("new,fix", ",fix", "line 4: state should be a name, not empty"),
        ("next_state", "then", "no column 'next_state' .*; give columns={'next_state': NAME}"),
        (CSV[CSV.index("new") :], "", "has no rows"),
    ],
)
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(bp.InputError, match=message):
        read(CSV.replace(old, new))


def test_the_command_takes_a_table_and_its_options(cli, tmp_path):
    text = CSV.replace("worn", "ржавый").replace("reward", "gain").replace(",-3", ',"-3,000"')
    (tmp_path / "m.csv").write_bytes(text.encode("cp1251"))
    flags = ["--encoding", "cp1251", "--columns", "reward=gain", "--discount", 0.9]
    assert "give --decimal point, or give --decimal comma" in cli("solve", "m.csv", *flags).err
    finished = cli("solve", "m.csv", *flags, "--decimal", "comma")
    assert "ржавый  fix     32.5196" in finished.out
