"""PRISM, JANI and DRN files, and stormpy's own models."""

import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.experiments.comparison.questions import AskedArrays
from bdi_pomdp.experiments.comparison.storm_peer import prepare_storm
from bdi_pomdp.models.families import grid

stormpy = pytest.importorskip("stormpy")

COURIER = Path(__file__).parents[2] / "models" / "storm" / "courier.prism"
QVBS = Path(__file__).parents[3] / "shared" / "qvbs"


def answer(path=COURIER, **options):
    model = bp.read_model(path, **options)
    return bp.solve(model).values[model.start.argmax()]


@pytest.fixture(scope="module")
def program():
    return stormpy.instantiate_constants(stormpy.parse_prism_program(COURIER), "N=3")[0]


@pytest.mark.parametrize(
    "formula",
    [
        'Pmin=? [!"crash" U "delivered"]',
        "Pmax=? [F<5 crashed & done=1]",
        "Pmax=? [F<=0 done=0]",
        'Pmin=? [!crashed U<=N+1 "delivered"]',
        "Pmax=? [done<2 U[4,9] done=2]",
        "Pmin=? [F[3,4] done=1]",
        'Pmax=? [F{"minutes"}<6 "delivered"]',
        'Pmin=? [F{"minutes"}>3 "delivered"]',
        'Rmax=? [F "delivered"]',
        'Rmax=? [F "crash"]',
        'Tmin=? [F "delivered"]',
        "Rmax=? [C<=4]",
        "Rmin=? [C]",
        "Rmax=? [Cdiscount=0.9]",
        "Rmax=? [LRA]",
    ],
)
def test_the_answer_is_storm_s(program, formula):
    asked = stormpy.parse_property(formula.replace("N", "3"), program)
    built = stormpy.build_model(program, asked)
    expected = pytest.approx(
        float(stormpy.model_checking(built, asked, only_initial_states=True).get_value(0)), abs=1e-4
    )
    assert answer(constants={"N": 3}, property=formula) == expected
    assert bp.solve(bp.MDP.from_stormpy(built, asked)).value(0) == expected


def test_states_actions_and_labels_have_their_names():
    model = pickle.loads(pickle.dumps(bp.read_model(COURIER, constants="N=2")))
    solution = bp.solve(model, goal="delivered")
    assert solution.value("crashed=true,done=1") == pytest.approx(10 + 2 / 0.9)
    assert solution.action("crashed=false,done=0") == "rush"
    assert model.labels["crash"].sum() == 2


def test_solve_takes_a_stormpy_model_as_it_is(program):
    built = stormpy.build_model(program)
    solution = bp.solve(built, objective="probability", goal="crash", horizon=1)
    assert solution.value(0) == pytest.approx(0.1)


def test_a_drn_file_and_a_file_as_windows_saves_it(program, tmp_path):
    stormpy.io.export_to_drn(stormpy.build_model(program), tmp_path / "c.drn")
    (tmp_path / "c.props").write_text('Pmin=? [!"crash" U "delivered"]')
    assert answer(tmp_path / "c.drn") == pytest.approx(0.9**3)
    text = "// été\n" + COURIER.read_text()
    (tmp_path / "c.nm.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-16")))
    assert answer(tmp_path / "c.nm.gz", constants="N=4") == pytest.approx(0.9**4)


def test_the_command_decides_a_bound_and_prints_only_its_result(cli):
    flags = "solve", COURIER, "--constants", "N=300"
    assert cli(*flags, "--property", "arrives", "--json").json["holds"] is True
    assert "does not hold: the greatest" in cli(*flags, "--property", 'P<0.5 [F "crash"]').out
    assert "1.8739" in cli(*flags, "--property", "riskiest").out  # 0.9 ** 300 is 1.87e-14.
    own = cli(
        *flags, "--objective", "probability", "--goal", "delivered", "--avoid", "crash", "--json"
    )
    assert own.json["lower"] == 1


@pytest.mark.parametrize(
    ("edit", "flags", "message"),
    [
        ((), "--property fastest", "no value for the constant N; give --constants N=VALUE"),
        ((), "--constants n=3", "unknown constant 'n'; did you mean 'N'?"),
        ((), "--constants N=2.5", "N should be a whole number"),
        ((), "--constants N=2,risk=0.2", "sets the constant risk itself"),
        ((), "--constants N=2", "give --property NAME (one of fastest, riskiest"),
        ((), "--constants N=2 --property fastst", "did you mean 'fastest'?"),
        ((), "--constants N=2 --goal delivred", "did you mean 'delivered'?"),
        ((), "--constants N=2 --property fastest --horizon 2", "leave out --horizon"),
        ((), '--constants N=2 --property P=?[F"crash"]', "write min or max"),
        ((), '--constants N=2 --property Pmax=?[G"crash"]', "cannot solve the property"),
        ((), '--constants N=2 --property Pmax=?[F(P>0[F"crash"])]', "cannot solve the property"),
        ((), '--constants N=2 --property Pmax=?[F"crsh"]', "crsh"),
        ((), '--constants N=2 --property R{"mins"}min=?[C]', "mins"),
        ((), "--constants N=2 --property Pmax=?[F", "the property"),
        ((), "--constants N=2 --decimal comma", "has no decimal"),
        (("mdp", "ctmc"), "", "of type CTMC, and only MDP and DTMC"),
        (("init 0;", "init 0"), "", "c.prism, line 9: expecting"),
        (("[walk] done < N &", "[walk]"), "--constants N=2", "out of its range"),
        (("0.5 : true", "0.4 : true"), "--constants N=2", "sum to 0.9"),
    ],
)
def test_bad_input_is_one_line(cli, tmp_path, edit, flags, message):
    (tmp_path / "c.prism").write_text(COURIER.read_text().replace(*edit or ("", "")))
    (tmp_path / "c.props").write_text(COURIER.with_suffix(".props").read_text())
    finished = cli("solve", "c.prism", *flags.split(), "--json")
    assert (finished.status, finished.err.count("\n")) == (2, 1)
    assert message in finished.json["error"]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    with pytest.raises(bp.InputError, match=r'pip install ".\[storm\]"'):
        bp.read_model(COURIER)


@pytest.mark.skipif(not QVBS.exists(), reason="needs ../shared")
@pytest.mark.parametrize("name", ["consensus.2.jani", "consensus.2.prism"])
def test_public_benchmarks(name):
    entries = json.loads((QVBS / "index.json").read_text())
    entry = next(each for each in entries if each["file"] == "consensus.2.jani")
    for asked, reference in entry["properties"].items():
        found = answer(QVBS / "files" / name, constants=entry["constants"], property=asked)
        np.testing.assert_allclose(found, float(reference["value"]), rtol=1e-6)


def test_compare_runs_a_folder_beside_storm(tmp_path):
    for name in ("courier.prism", "courier.props"):
        (tmp_path / name).write_text((COURIER.parent / name).read_text())
    (tmp_path / "open.prism").write_text(COURIER.read_text())
    (tmp_path / "index.json").write_text('[{"file": "courier.prism", "constants": {"N": 6}}]')
    with pytest.warns(bp.Note, match="left out .*open.prism names no property"):
        runs = bp.compare(models=[tmp_path], solvers="auto,storm", repeats=2)
    assert runs.note.tolist() == [""] * 16 and (runs.outcome == "solved").all()
    assert (
        dict(zip(runs.model, runs.kind, strict=True))["courier.prism N=6 on_time"]
        == "bounded problem"
    )


@pytest.mark.parametrize(
    ("discount", "asked"),
    [
        (0.9, {}),
        (0.9, {"goal": [3]}),
        (1, {"goal": [35], "relative": True}),
        (1, {"horizon": 4}),
        (1, {"objective": "probability", "goal": [35], "avoid": [7, 20]}),
        (1, {"objective": "probability", "goal": [8], "cost_bound": (4, 6), "horizon": 9}),
    ],
)
def test_storm_is_asked_the_same_question_on_any_numbering(discount, asked):
    model = grid(6).model().with_discount(discount)
    shuffled = AskedArrays.of(model, asked).build(np.random.default_rng(1))
    ours = bp.solve(shuffled).values
    assert sorted(ours) == pytest.approx(sorted(bp.solve(model, **asked).values), abs=1e-4)
    theirs = prepare_storm(shuffled, "topological", 1e-6)()[0]
    known = ~np.isnan(theirs)
    assert known.any() and theirs[known] == pytest.approx(ours[known], abs=1e-4)
