"""Every fault gives one line that names its place and cause, and no input gives anything else."""

import gzip
import re
import tracemalloc

import pytest
from formats.model_texts import DOORS, HEADER
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.api.policy_files import load_policy
from bdi_pomdp.formats import text, words

FAULTS = [
    ("T: listen", "T: lisen", "line 6: unknown action 'lisen'; did you mean 'listen'?"),
    (": loud", ": lound", "line 12: unknown observation 'lound'; did you mean 'loud'?"),
    ("open : right", "open : 2", "line 16: there is no state '2'; they are numbered from 0 to 1"),
    ("open : right", "open : -1", "line 16: unknown state '-1'"),
    ("0.25 0.75", "0.25", "line 7: 'T: open' needs 4 numbers.* has 3; line 9 has 1, not 2"),
    ("0.25 0.75", "0.25 0.75 0", "line 7: 'T: open' needs 4 numbers.* has 5"),
    ("0.25 0.75", "0.25 0.7", r"line 9: .*\(T\) of action 'open' from state 'right' sum to 0.95"),
    ("0.25 0.75", "0.25 0.74", "line 9: .* sum to 0.99;"),
    ("0.25 0.75", "0 0", "line 7: .* action 'open' from state 'right' sum to 0;"),
    ("0.25 0.75", "-0.25 1.25", "line 9: a probability in T must be from 0 to 1, not -0.25"),
    ("0.25 0.75", "0,25 0,75", "line 9: .* not '0,25'; write decimals with a point"),
    ("0.25 0.75", "1/4 3/4", "line 9: .* not '1/4'; write it as a decimal"),
    ("0.25 0.75", "nan 0.75", "line 9: expected a finite number, not 'nan'"),
    ("loud 0.85", "loud 0.5", r"line 12: .*\(O\) .* into state 'right', set from line 11 on, sum"),
    ("O: open uniform", "", r"line 16: the file ends without .*\(O\) of action 'open' into state"),
    ("-100", "1e999", "line 16: expected a finite number, not '1e999'"),
    ("-100", "1e200", "line 16: a reward must be within"),
    ("-100", "", "line 16: .* needs one number, but has 0"),
    (": * -100", "-100", r"line 16: .* needs 2 numbers, .* put ': \*' before it"),
    ("* -100", "* : * -100", "line 16: 'R:' takes 2 to 4 indices, not 5"),
    ("* -100\n", "", r"line 16: the file ends after '\*:'"),
    ("identity", "identiy", "line 6: unknown word 'identiy'; did you mean 'identity'?"),
    ("O: open uniform", "O: open reset", "line 13: 'reset' cannot follow 'O: open'"),
    ("T: listen", "T listen", "line 6: 'T' needs a colon after it"),
    ("T: listen", "start 0.5 0.5\nT: listen", "line 6: 'start' needs a colon after it"),
    ("T: open", "T open", "line 7: unexpected 'T' after 'identity'"),
    ("R: open : left", "R open : left", "line 15: a colon is missing before 'open'"),
    ("actions:", "actoins:", "line 4: unknown keyword 'actoins'; did you mean 'actions'?"),
    ("actions:", "actions", "line 4: 'actions' needs a colon after it"),
    ("actions: listen open\n", "", "has no 'actions:' line"),
    ("listen open\n", "\n", "line 4: 'actions:' has no value"),
    ("observations: quiet loud", "", "line 10: 'O:' needs an 'observations:' line"),
    ("left right", "left left", "line 3: two states are named 'left'"),
    ("left right", "0", "line 3: the count of states must be 1 or more"),
    ("left right", "2\nwhat is this", "line 4: unexpected 'what' after 'states: 2'"),
    ("discount: 0.9", "", "has no 'discount:' line; add one, or give discount=X"),
    ("0.9\n", "95\n", "line 1: the discount must be from 0 to 1, not 95"),
    ("reward", "utility", "line 2: 'values:' must be reward or cost, not 'utility'"),
    ("discount", "Two doors\ndiscount", "line 1: .* not 'Two'; begin a comment with #"),
    ("T: listen", "start: 0.5 0.4\nT: listen", "line 6: the start probabilities sum to 0.9;"),
    ("T: listen", "start: 0.5\nT: listen", "line 6: 'start:' needs 2 probabilities"),
    ("T: listen", "start: lefft\nT: listen", "line 6: unknown state 'lefft'; did you mean"),
    ("T: listen", "start exclude: 0 1\nT: listen", "line 6: 'start exclude:' leaves no state"),
]


@pytest.mark.parametrize(("old", "new", "message"), FAULTS, ids=[each[2] for each in FAULTS])
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(bp.InputError, match=rf"model\.pomdp,? {message}") as caught:
        read(DOORS.replace(old, new, 1))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "is empty"),
        (b"PK\x03\x04\0\0", "is not a text file"),
        ('<?xml version="1.0"?><pomdpx/>', "this is XML"),
        (gzip.compress(DOORS.encode())[:-20], "truncated or damaged"),
        ("discount: 1 states: 3 actions: 1 start: 0 1", "needs 3 probabilities.*'start include:'"),
        ("discount: 1 values: cost states: 1 2 actions: 1 T: 0 : 0 : 1 1", "unknown state '0'"),
        ("discount: 1 values: cost states: 1 actions: 1 R: 0 : 0 : 0 : 0 1", "so it is an MDP"),
    ],
)
def test_other_refusals(read, content, message):
    with pytest.raises(bp.InputError, match=message):
        read(content)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.pomdp", tmp_path):
        with pytest.raises(bp.InputError, match="cannot read"):
            bp.read_model(path)


GIANTS = {
    "states: 1000000000 actions: 2": "1000000000 states is more than the limit of 10,000,000",
    f"states: {'9' * 5000} actions: 2": "states is more than the limit",
    "states: 2 actions: 4294967297": "actions is more than the limit",
    "states: 9000000 actions: 900": "more than the limit of 50,000,000 pairs",
    "states: 9000000 actions: 5": "the file ends without",
    "states: 9000000 actions: 5 T: 0 1 0 0": "needs 81,000,000,000,000 numbers",
    "states: 100000 actions: 2 T: * uniform": "line 2: .* expands to 20,000,000,000 numbers",
    "states: 100000 actions: 2 T: * : * : * 0.00001": "limit of 100,000,000",
    "states: 9000000 actions: 1" + " T: 0 identity" * 99: "expands to 891,000,000 numbers",
    "states: 9000000 actions: 1 observations: 100 T: 0 identity O: 0 uniform": "O expands to",
}


@pytest.mark.parametrize(("content", "message"), GIANTS.items(), ids=GIANTS.values())
def test_a_tiny_file_for_a_giant_model_is_refused_before_anything_is_built(read, content, message):
    read(DOORS)
    tracemalloc.start()
    with pytest.raises(bp.InputError, match=message):
        read("discount: 0.9 values: reward\n" + content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_a_gzip_bomb_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr(text, "decode", None)
    with pytest.raises(bp.InputError, match="unpacks to over 50,000,000 bytes"):
        read(gzip.compress(b"0 " * 500_000) * 200)


def test_limits_on_text(read, monkeypatch):
    with pytest.raises(bp.InputError, match="a word of over 10,000 characters"):
        read(HEADER + "x" * 10**6)
    monkeypatch.setattr(words, "MAX_WORDS", 50)
    with pytest.raises(bp.InputError, match="over 50 words"):
        read(DOORS)
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 100)
    with pytest.raises(bp.InputError, match="over the limit of 100 bytes"):
        read(DOORS)


SAMPLES = {
    ".pomdp": DOORS.replace("T: listen", "start: 0.5 0.5\nT: listen"),
    ".mdp": "discount: 1\nvalues: cost\nstates: 2\nactions: go\nstart include: 0\n"
    "T: go : * reset\nT: 0 : 1 : 0 : 1\nR: go\n1 2\n3 - 4\n",
    ".alpha": "0\n1.5 -2 \n\n1\n0 3e2 \n\n",
    ".pg": "0 1  1 - \n1 0  0 1 \n",
    ".policy": '<Policy><AlphaVector vectorLength="2" numObsValue="1">\n<Vector action="1">1 2 '
    '</Vector>\n<SparseVector action="0"><Entry>1 2.5</Entry></SparseVector>'
    "</AlphaVector></Policy>",
}
PIECES = {
    suffix: re.findall(r"\s+|[\w.]+|.", sample, re.DOTALL) for suffix, sample in SAMPLES.items()
}
ODD = ["", ":", "*", "-", "#", "\n", "0", "7", "1e308", "1e-320", "9" * 30, "²", "٣", "é", "inf"]
ODD += [" start ", " exclude: ", " uniform ", " identity ", " reset ", " R: ", " states: ", "&a;"]


@st.composite
def damaged_files(draw):
    suffix = draw(st.sampled_from([".pomdp", ".pomdp", ".mdp", *SAMPLES]))
    pieces = list(PIECES[suffix])
    for _ in range(draw(st.integers(1, 4))):
        place = draw(st.integers(0, len(pieces)))
        added = draw(st.lists(st.sampled_from(ODD) | st.sampled_from(PIECES[suffix]), max_size=2))
        pieces[place : place + draw(st.sampled_from([0, 1, 1, 2, 9, 999]))] = added
    return suffix, "".join(pieces).encode()


@pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.Note", "error::RuntimeWarning")
@settings(max_examples=700)
@given(damaged_files() | damaged_files() | st.tuples(st.sampled_from(list(SAMPLES)), st.binary()))
def test_any_file_gives_a_result_or_our_own_error(tmp_path_factory, case):
    suffix, content = case
    path = tmp_path_factory.getbasetemp() / f"fuzzed{suffix}"
    path.write_bytes(content)
    try:
        result = bp.read_model(path) if suffix.endswith("mdp") else load_policy(path)
    except bp.InputError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)
    else:
        assert isinstance(result, bp.MDP | bp.POMDP) or result.actions
