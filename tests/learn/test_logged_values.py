"""A value that was logged finds its own state: in the table, in its file and in every export."""

import json
import math
import runpy
from bisect import bisect_right
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.common.csv_cells import guarded, unguarded
from bdi_pomdp.formats.logs.reader import read_logs
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.features import Binned, Category
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table

HEADER = "episode,x,choice,reward,duration\n"
WORDS = "yes no Yes y t f n True true FALSE None nan NA 1 0 1.0 01 007 7 3,1 3,10 3.1 3.10 1e3 -1"
AWKWARD = [
    *WORDS.split(),
    *["", " ", " a", "a ", "a", "A", "é", "e\u0301", "a\rb", "a\nb", "a\r\nb", "\r", '"', "a,b;c"],
    *["'", "'a", "'1", "''1", "=1+1", "'=1+1", "@x", "\ufeff", "\x85", "1 000", "x", '\n{"a'],
    *[None, True, False, 2, 7, -1, 3.1, 0.1 + 0.2, 0.3, 1e-320, 2**53, 2**53 + 1, 10**30, math.inf],
]
TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=3)
VALUES = st.sampled_from(AWKWARD) | st.sampled_from(AWKWARD) | TEXT | st.floats(-1e9, 1e9)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, encoding="utf-8"):
    Path("log.csv").write_bytes(text.encode(encoding))
    return "log.csv"


def log_of(*cells, reward="1.5"):
    """The first value deliberates, and the others act."""
    choices = ["deliberate", *["act"] * len(cells)]
    return write(HEADER + "".join(f"0,{c},{choices[n]},{reward},1\n" for n, c in enumerate(cells)))


def values_in(source, **options):
    column = read_logs(source, **options).features["x"]
    return column.tolist() if hasattr(column, "tolist") else [column[1][code] for code in column[0]]


def look_ups(table):
    bp.export(table, "p.npz")
    bp.export(table, "p.py")
    return (
        table.reconsider,
        bp.load_policy("p.npz").reconsider,
        runpy.run_path("p.py")["reconsider"],
    )


def index_in_json(feature, value):
    if feature["type"] == "binned":
        return bisect_right(feature["edges"], value)
    return feature["values"].index(value if value in feature["values"] else str(value))


@pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
@given(
    st.lists(VALUES, min_size=2, max_size=5, unique=True),
    st.sampled_from(["x", "y", "1", " a", "'=", 'a,\n"b', "Reward"]),
    st.sampled_from([".csv", ".jsonl"]),
)
@example(["yes", "no"], "x", ".csv")
@example(["yes", "Yes", "y", True], "x", ".csv")
@example([0.1 + 0.2, 0.3], "x", ".csv")
@example([2**53, 2**53 + 1], "x", ".jsonl")
@example(["a\0b", "a\0c", "\ud800"], "x", ".jsonl")
@settings(max_examples=50)
def test_recorded_values_keep_their_identity(tmp_path_factory, values, name, suffix):
    path = tmp_path_factory.mktemp("values") / f"log{suffix}"
    for part in (values[:1], values[1:]):
        with bp.Recorder(path, exploration=0) as recorder:
            for value in part:
                recorder.choose({name: value}, False)
                recorder.add(duration=1)
    column = read_logs(path).features[name]
    if isinstance(column, np.ndarray):
        assert column.tolist() == values
        feature = Binned(name, [min(edge, 1e308) for edge in sorted(column)[1:]])
    else:
        feature = Category(name, column.values)
        assert [feature.index(value) for value in values] == column.codes.tolist()
    indices = [feature.index(value) for value in values]
    assert len(set(indices)) == len(values)

    table = Table.from_choices(StateSpace([feature]), range(feature.size), range(feature.size))
    for output in (path.with_name(each) for each in ("p.npz", "p.py", "p.json")):
        bp.export(table, output)
    (described,) = json.loads(path.with_name("p.json").read_text())["features"]
    assert [index_in_json(described, value) for value in values] == indices
    module = runpy.run_path(path.with_name("p.py"))
    for action in (bp.load_policy(path.with_name("p.npz")).action, module["action"]):
        assert [action(**{name: value}) for value in values] == indices


@given(st.lists(st.sampled_from("'=1 ,.eYy\r"), max_size=5).map("".join))
def test_the_guard_can_be_undone(text):
    assert unguarded(guarded(text)) == text


@pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
@pytest.mark.parametrize(
    ("cells", "deliberates", "acts"),
    [
        (["yes", "no"], ["yes", True, 1], ["no", False]),
        (["TRUE", "FALSE"], ["TRUE", True], ["FALSE", False]),
        (["0", "1", "many"], [0, "0"], [1, "1", "many"]),
        (["2", "5"], [2, "2"], [5, "5"]),
        (["", "a"], [None, "", math.nan], ["a"]),
        (['"3,1"', '"3,10"'], ["3,1"], ["3,10"]),
        (["3.1", "3.10"], ["3.1", 3.1], ["3.10"]),
        (["007", "7"], ["007"], ["7", 7]),
        (["a\rb", "a"], ["a\rb"], ["a"]),
        (["x" * 140_000, "a"], ["x" * 140_000], ["a"]),
    ],
    ids=lambda cells: repr(cells)[:20],
)
def test_a_table_answers_for_the_cells_of_any_log(cells, deliberates, acts):
    for reconsider in look_ups(bp.learn(logs=log_of(*cells)).policy):
        assert all(reconsider(x=value) for value in deliberates)
        assert not any(reconsider(x=value) for value in acts)


def test_a_table_of_booleans_knows_their_words_also_beside_an_unseen_value():
    space = StateSpace([Category("x", [False, True]), Category("road", ["f"]), Binned("d", [2])])
    near = {"feature": "d", "below": 2, "then": 1, "else": 0}
    fallback = {"feature": "x", "is": True, "then": near, "else": 0}
    table = Table.from_choices(space, META_ACTIONS, [1, 1, 0, 0], fallback=fallback)
    for reconsider in look_ups(table):
        assert [reconsider(x=x, road="f", d=1) for x in ("no", "Yes")] == [True, False]
        assert [reconsider(x=x, road="n", d="1.5") for x in ("no", "Yes")] == [False, True]


def test_a_table_ignores_the_inputs_that_it_does_not_test():
    tested = Table.from_choices(StateSpace([Binned("d", [2])]), META_ACTIONS, [0, 1], inputs="ad")
    assert tested.features == ("a", "d")
    for reconsider in look_ups(tested):
        assert reconsider(d=3) and not reconsider(a=5, d=1, baseline=True)
        with pytest.raises(ValueError, match="typo"):
            reconsider(d=3, typo=1)
    always = Table.from_choices(StateSpace([]), META_ACTIONS, [1], inputs="a", fallback=1)
    assert all(reconsider(a=1) for reconsider in look_ups(always))
    assert "deliberate always" in str(bp.explain(always))


def test_what_is_taken_as_categories_is_noted():
    with pytest.warns(bp.Note, match="'3,1', taken as categories"):
        assert values_in(log_of('"3,1"', '"3,2"')) == ["3,1", "3,2"]
    with pytest.warns(bp.Note, match="both '3.1' and '3,10'"):
        assert values_in(log_of('"3,1"', '"3,10"', reward="1")) == ["3,1", "3,10"]
    with pytest.warns(bp.Note, match="line 22: x is empty"):
        assert values_in(log_of(*[1, 2] * 10, "")) == [*[1, 2] * 10, None]
    with pytest.warns(bp.Note, match="look alike"):
        assert values_in(log_of("yes", "True", "no")) == ["yes", True, "no"]


def test_a_gap_among_measurements_is_filled_as_the_message_says():
    numbers = (np.random.default_rng(0).random(300) / 3).tolist()
    with pytest.raises(bp.InputError, match="line 302: x should be a number, not empty; write inf"):
        read_logs(log_of(*numbers, ""))
    assert values_in(log_of(*numbers, "inf")) == [*numbers, math.inf]


def test_a_recorder_notes_such_a_gap_at_once():
    with bp.Recorder("log.csv") as recorder, pytest.warns(bp.Note, match="log math.inf"):
        for value in (0.5, None):
            recorder.choose({"x": value}, False)


def test_a_frame_keeps_its_types():
    values = ["1", 2, "yes", None, "'=1"]
    frame = pd.DataFrame({"x": values}).assign(episode=0, choice="act", reward=1, duration=1)
    assert values_in(frame) == ["1", 2, "yes", None, "=1"]
    assert frame["x"].tolist() == values


def test_an_encoding_is_noted_and_can_be_named(cli):
    log = write(HEADER + "0,Łódź,act,1,1\n", "cp1250")
    with pytest.warns(bp.Note, match="read as Windows-1252.*encoding=NAME"):
        read_logs(log)
    assert values_in(log, encoding="cp1250") == ["Łódź"]
    assert cli("learn", "--logs", log, "--encoding", "cp1250").status == 0
    assert "--encoding NAME" in cli("learn", "--logs", log).err
    with pytest.raises(bp.InputError, match="line 2: this is not utf-8 text"):
        read_logs(log, encoding="utf-8")
    with pytest.raises(bp.InputError, match="encoding=NAME"):
        read_logs(log_of("a") and write(Path(log).read_text(), "utf-16-le"))
    assert values_in(log, encoding="utf-16-le") == ["a"]


@pytest.mark.parametrize("lacking", [0, 1])
def test_a_record_that_lacks_a_feature_is_named(lacking):
    row = {"episode": 0, "x": "a", "choice": "act", "reward": 1, "duration": 1}
    log = write("".join(json.dumps(row | {"y": 1} if n != lacking else row) + "\n" for n in (0, 1)))
    with pytest.raises(bp.InputError, match=f"line {lacking + 1}: the record has no 'y'"):
        read_logs(log)
    assert values_in(log, features="x") == ["a", "a"]


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_log_cut_anywhere_in_its_last_row_is_read_and_added_to(name):
    def record(*values):
        with bp.Recorder(name, exploration=0) as recorder:
            for value in values:
                recorder.choose({"x": value}, False)
                recorder.add(reward=-1, duration=1)
        return Path(name).read_bytes()

    before, whole = record("é", "b"), record('é,"ü')
    # A cut inside the last number cannot be told from a file without a last line end.
    for end in range(len(before) + 1, len(whole) - 3, 1 if name == "log.csv" else 9):
        Path(name).write_bytes(whole[:end])
        with pytest.warns(bp.Note, match="ends in the middle of this row"):
            assert values_in(name) == ["é", "b"]
        with pytest.warns(bp.Note, match="ended in the middle of a row"):
            assert record('é,"ü') == whole


def test_text_that_csv_cannot_hold_goes_to_json_lines():
    with bp.Recorder("log.csv") as recorder, pytest.raises(bp.InputError, match=r"to log\.jsonl"):
        recorder.choose({"x": "a\0"}, False)


@pytest.mark.parametrize(
    "stamps",
    [
        ["10", "10.5", "12", "14.5", "15"],
        [f"2025-03-30T01:00:{each}Z" for each in ("10", "10.5", "12")]
        + ["2025-03-30 03:00:14.5+02:00", "2025-03-30T01:00:15Z"],
    ],
)
def test_timestamps_give_the_time_to_the_episode_s_next_row(stamps):
    rows = zip("ababa", ["act", "deliberate", "act", "deliberate", "act"], stamps, strict=True)
    text = "episode,choice,when,x,reward\n" + "".join(",".join(row) + ",1,0\n" for row in rows)
    with pytest.raises(bp.InputError, match="'timestamp': NAME"):
        read_logs(write(text))
    logs = read_logs(write(text), columns={"timestamp": "when"})
    assert (logs.durations.tolist(), list(logs.features)) == ([2, 4, 3, 4, 2.5], ["x"])
    text = text.replace("when", "Timestamp")
    assert read_logs(pd.read_csv(write(text))).durations.tolist() == logs.durations.tolist()
    with pytest.raises(bp.InputError, match="line 6: Timestamp should be no earlier"):
        read_logs(write(text.replace(stamps[4], stamps[0])))


def test_a_stored_log_with_guarded_text_and_a_stored_table_with_inputs(root):
    with pytest.warns(bp.Note, match="look alike"):
        values = values_in(root / "tests/fixtures/log-2.csv")
    assert values == ["007", 7, "True", True, "yes", "", None, " a"]
    table = bp.load_policy(root / "tests/fixtures/table-with-inputs-1.npz")
    assert table.features == ("load", "x")
    assert table.reconsider(load=3, x="yes") and not table.reconsider(x="no")
