import csv
import gzip
import io
import json
import random

import numpy as np
import pandas as pd
import pytest
from learn.small_worlds import STATES, optimal_table, record, reward_rate

import bdi_pomdp as bp
from bdi_pomdp.agents.learned import CUT, ENDED, FINISHED
from bdi_pomdp.common.errors import Note
from bdi_pomdp.formats import csv_tables
from bdi_pomdp.formats.logs.reader import Labels, read_logs
from bdi_pomdp.learning.estimation.decisions import Decisions

HEADER = ["episode", "blocked", "load", "road", "choice", "reward", "duration"]
ROWS = [
    f"{n // 5} {n % 3 == 0} {n / 4} {['Straße', 'lane'][n % 2]} "
    f"{['act', 'deliberate'][n % 4 == 0]} {n * 62.5 - 3} 1.5".split()
    for n in range(20)
]


def written(rows=ROWS, header=HEADER, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows([header, *rows])
    return text.getvalue()


def read(tmp_path, content, **options):
    path = tmp_path / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    logs = read_logs(path, **options)
    features = [
        [each.values[code] for code in each.codes] if isinstance(each, Labels) else each.tolist()
        for each in logs.features.values()
    ]
    return [*(column.tolist() for column in logs[:4]), *features]


def changed(row, column, cell):
    rows = [list(each) for each in ROWS]
    rows[row][column] = cell
    return written(rows)


CLEAN = written()
GERMAN = written(separator=";").replace(".", ",")
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
SAVED = {
    "semicolons and decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1059,5", "1.059,5"),
    "quoted decimal commas": written([[c.replace(".", ",") for c in row] for row in ROWS]),
    "tabs": written(separator="\t"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": written(separator="\t").encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "titles": "Robot 7, Tuesday;;;\n\nsep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n  \n", 4) + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "TRUE": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "yes and Yes": CLEAN.replace("True", "yes", 2).replace("True", "Yes").replace("False", "No"),
    "1": CLEAN.replace("True", "1").replace("False", "0"),
    "mixed booleans": CLEAN.replace("True", "1", 2).replace("False", "No", 3),
    "Act": CLEAN.replace("act", "Act", 5).replace("act", "ACT").replace("delib", "Delib"),
    "boolean choices": CLEAN.replace("act", "0").replace("deliberate", "1"),
    "capital headers": written(header=[name.upper() for name in HEADER]),
    "a repeated header": written([*ROWS[:10], HEADER, *ROWS[10:]]),
    "a true minus": CLEAN.replace("-3", "−3"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last line end": CLEAN.rstrip(),
    "LF and CRLF": CLEAN.replace("1.5\n", "1.5\r\n", 9),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("chunk", [70, 10**6])
def test_files_as_people_save_them(tmp_path, monkeypatch, form, chunk):
    expected = read(tmp_path, CLEAN)
    assert expected[2] == [n * 62.5 - 3 for n in range(20)]
    assert expected[4][:2] == [True, False]
    monkeypatch.setattr(csv_tables, "CHUNK_CELLS", chunk)
    assert read(tmp_path, SAVED[form]) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        (b"PK\3\4\0\0\0\0", "not a text file"),
        (written([]), "line 1: there are no rows"),
        (
            "Title\n" + CLEAN.replace("reward", "score"),
            "line 2: no column 'reward'.*'reward': NAME",
        ),
        (CLEAN.replace("load", "Reward").replace("reward", "Reward"), "two columns are named"),
        (changed(10, 5, "lots"), "line 12: reward should be a number, not 'lots'"),
        ("Title\n\n" + changed(10, 5, ""), "line 14: reward should be a number, not empty"),
        (changed(10, 5, "inf"), "line 12: reward should be a finite number"),
        (changed(10, 5, "nan"), "line 12: reward should be a number"),
        (changed(10, 5, "1,234"), "line 12: reward is '1,234'.*decimal='point'"),
        (changed(10, 6, "-1"), "line 12: duration should be 0 or more"),
        (changed(10, 4, "think"), "line 12: choice should be act or deliberate, not 'think'"),
        (changed(10, 0, ""), "line 12: episode should name the episode"),
        (changed(10, 2, "n/a"), "line 12: load should be a number"),
        (changed(10, 4, "?").replace("lane", '"a\nb"', 1), "line 13: choice"),
        (CLEAN + "Total\n", "line 22: choice"),
        (CLEAN.replace("434.5,1.5", "434,5,1,5"), "line 9: 9 cells under a header of 7"),
        (CLEAN + '4,True,1,"lane,act,1,1\n', "line 22: a quote is not closed"),
        (json.dumps(RECORDS), "JSON array"),
        (json.dumps(RECORDS[0]) + '\n\n{"episode": 1}', "line 3: the record has no 'choice'"),
        (json.dumps(RECORDS[0]) + '\n{"episode": 1\n', "line 2: this is not one JSON object"),
        (json.dumps(RECORDS[0] | {"road": [1]}), "line 1: road should be a single value"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else None,
)
def test_faults_are_reported_with_their_line(tmp_path, content, words):
    with pytest.raises(bp.InputError, match=words):
        read(tmp_path, content)


def test_a_stated_decimal_mark_settles_a_doubt(tmp_path):
    assert read(tmp_path, changed(0, 5, "1,234"), decimal="point")[2][0] == 1234
    assert read(tmp_path, changed(0, 5, "1,234"), decimal="comma")[2][0] == 1.234


def test_a_row_with_only_an_unused_cell_is_not_dropped(tmp_path):
    with pytest.raises(bp.InputError, match="line 22"):
        read(tmp_path, CLEAN + ",,,a remark,,,\n", features="load")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return record(tmp_path_factory.mktemp("logs") / "workshop.csv", episodes=150)


def answers(table):
    return tuple(table.reconsider(weather=weather, wear=wear) for weather, wear in STATES)


def test_the_optimal_table_and_its_gain_are_recovered(log):
    learned = bp.learn(logs=log)
    assert answers(learned.policy) == optimal_table()
    truth = 150 * (reward_rate(optimal_table()) - reward_rate([0.1, 0.1, 0.9] * 2))
    assert abs(learned.gain.mean - truth) < learned.gain.high - learned.gain.low < 0.25 * truth
    assert "an estimate" in learned.verdict
    assert learned.coverage[:6] == (len(pd.read_csv(log)), 150, 150, 6, 6, 6)


def test_interleaved_episodes_in_a_frame_give_the_same_result(log):
    frame = pd.read_csv(log, nrows=3000)
    mixed = frame.iloc[np.argsort(frame.groupby("episode").cumcount(), kind="stable")]
    assert str(bp.learn(logs=mixed)) == str(bp.learn(logs=frame))


def test_where_one_choice_was_tried_the_logged_one_stays(tmp_path):
    learned = bp.learn(logs=record(tmp_path / "log.jsonl", episodes=20, exploration=0))
    assert answers(learned.policy) == (False, False, True) * 2
    assert learned.policy.reconsider(weather="snow", wear=2)
    assert not learned.policy.reconsider(weather="snow", wear=1)
    assert learned.coverage.one_choice == learned.coverage.met == 2
    assert "Log these next:" in str(learned)
    assert "act when wear >= 2 (tried 0 times" in str(learned)


def test_noise_shows_no_gain():
    """Among 200 states some choices look better by chance. Held-out rows see through that."""
    dice, rows = np.random.default_rng(0), 40_000
    frame = pd.DataFrame(
        {
            "episode": np.arange(rows) // 100,
            "place": [f"p{number}" for number in dice.integers(200, size=rows)],
            "choice": dice.random(rows) < 0.5,
            "reward": dice.normal(size=rows),
            "duration": 1,
        }
    )
    with pytest.warns(Note, match="differ from the usual one"):
        learned = bp.learn(logs=frame)
    assert learned.gain.low < 0 < learned.gain.high
    assert "no gain" in learned.verdict


def test_ends_are_inferred():
    def ends(*episodes):
        durations = np.concatenate(episodes, dtype=float)
        ends = np.concatenate([[0] * (len(each) - 1) + [ENDED] for each in episodes])
        rows = Decisions({}, durations > 0, durations, durations, ends, durations)
        return [end for end in rows.with_ends_inferred().ends if end]

    assert ends([1] * 10, [3] * 4, [1, 1], [5, 5]) == [CUT, CUT, FINISHED, CUT]
    # A clock that stops at the limit, with a last decision a rounding error before it.
    assert ends([5, 5 - 1e-12, 1e-12], [4, 6], [4.99, 5]) == [CUT] * 3


def test_the_command_maps_columns_and_takes_edges(cli, log):
    frame = pd.read_csv(log).rename(columns={"reward": "Score", "episode": "run id"})
    frame.assign(remark="x").to_csv("log.csv", sep=";", decimal=",", index=False)
    options = ["--features", "weather,wear", "--columns", "reward=score,episode=Run ID"]
    options += ["--edges", "wear=1,2,7", "--ends", "limit"]
    result = cli("learn", "--logs", "log.csv", *options, "-o", "p.npz", "--json").json
    assert answers(bp.load_policy("p.npz")) == optimal_table()
    assert (result["states"], result["coverage"]["met"]) == (8, 6)


def test_one_row_is_enough(tmp_path):
    (tmp_path / "log.csv").write_text(written(ROWS[:1]))
    assert bp.learn(logs=tmp_path / "log.csv").policy.choices().all()


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_recorder_adds_to_its_log_and_text_stays_text(tmp_path, name):
    path = tmp_path / name
    values = ["=1+1", 'a,"b"\nc', None]
    for value in values:
        with bp.Recorder(path, exploration=1) as recorder:
            assert not recorder.choose({"-x": value, "n": np.int64(3)}, True)
            recorder.add(reward=1, duration=2)
            recorder.add(reward=0.5)
            assert recorder.choose({"n": np.inf, "-x": value}, True, explore=False)
    logs = read_logs(path)
    assert logs.episodes.tolist() == [0, 0, 1, 1, 2, 2]
    assert logs.deliberated.tolist() == [False, True] * 3
    assert logs.rewards.tolist() == [1.5, 0] * 3
    assert logs.features["-x"].values == values
    assert logs.features["n"].tolist() == [3, np.inf] * 3
    assert ",=1" not in path.read_text()
    with bp.Recorder(path) as recorder, pytest.raises(bp.InputError, match="has the features"):
        recorder.choose({"other": 1}, True)


def test_a_recorder_leaves_other_files_alone(tmp_path):
    (tmp_path / "notes.csv").write_text("precious\n")
    with pytest.raises(bp.InputError, match="name another file"):
        bp.Recorder(tmp_path / "notes.csv")
    assert (tmp_path / "notes.csv").read_text() == "precious\n"


def test_exploration_is_apart_from_an_agent_with_the_same_seed(tmp_path):
    dice = random.Random(0)
    with bp.Recorder(tmp_path / "log.csv", exploration=0.5, seed=0) as recorder:
        alike = sum(recorder.choose({"a": 1}, False) == (dice.random() < 0.5) for _ in range(200))
    assert 70 < alike < 130
