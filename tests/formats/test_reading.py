"""The grammar, the dialects that real files use, and the public files."""

import gzip
import json
import tracemalloc

import numpy as np
import pytest
from formats.model_texts import BODY, DOORS, HEADER, assert_same, dense, transitions
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.formats import text, words

FOUR = "discount: .5 values: reward states: a b c d actions: 1 {} T: * identity R: * : * : * 1"


def test_every_part_of_a_small_file(read):
    model = read(DOORS)
    assert (model.discount, model.costs) == (0.9, False)
    assert list(model.observation_names) == ["quiet", "loud"]
    assert model.start.tolist() == [0.5, 0.5]
    assert transitions(model).tolist() == [[[1, 0], [0, 1]], [[0.5, 0.5], [0.25, 0.75]]]
    assert dense(model.observations).tolist() == [[[0.85, 0.15], [0.15, 0.85]], [[0.5, 0.5]] * 2]
    assert model.rewards.tolist() == [[-1, 10], [-1, -100]]


SAME_MEANING = {
    "BOM": "\ufeff" + DOORS,
    "CRLF": DOORS.replace("\n", "\r\n"),
    "CR with comments": DOORS.replace("\n", " # note: T: 1\r"),
    "one line": DOORS.replace("\n", " "),
    "a word a line": DOORS.replace(" ", "\n"),
    "tabs and no-break spaces": HEADER.replace(" ", "\t") + BODY.replace(" ", "\xa0"),
    "UTF-16": DOORS.encode("utf-16"),
    "Latin-1 comment": ("# café\n" + DOORS).encode("latin-1"),
    "gzip under a plain name": gzip.compress(DOORS.encode()),
    "no spaces": DOORS.replace(" : ", ":").replace("* -", "*-"),
    "bare point": DOORS.replace("0.", "."),
    "exponents": DOORS.replace("0.25", "2.5E-1").replace("-100", "-1e+2"),
    "detached sign": DOORS.replace(" 10", " + 10").replace("-1", "- 1"),
    "minus sign": DOORS.replace("-", "\N{MINUS SIGN}"),
    "plural": DOORS.replace("reward", "rewards"),
    "letter case": HEADER.replace("states", "STATES").replace("reward", "Reward")
    + BODY.lower().replace("identity", "Identity"),
    "colon before a value": DOORS.replace("loud 0.85", "loud : 0.85").replace("* -1", "* : -1"),
    "colon before a row": DOORS.replace("left 0.85", "left : 0.85"),
    "colon before a matrix": DOORS.replace("open\n0.5", "open :\n0.5"),
    "colon before a word": DOORS.replace(" identity", " : identity"),
    "commas": DOORS.replace("left right", "left, right").replace("0.25 0.75", "0.25, 0.75"),
    "indices for names": HEADER + BODY.replace("listen", "0").replace("right", "1"),
    "preamble last": BODY + HEADER,
    "no final newline": DOORS.rstrip(),
}


@pytest.mark.parametrize("content", SAME_MEANING.values(), ids=SAME_MEANING)
def test_other_spellings_give_the_same_model(read, content):
    assert_same(read(content), read(DOORS))


@pytest.mark.parametrize(
    "names",
    [("1", "2"), ("1", "0"), ("00", "0"), ("été", "冬"), ("R", "T"), ("+", "-"), ("0.5", "1.5"),
     ("s(1,1)", "a.b"), ("start", "reset"), ("uniform", "nan")],
)  # fmt: skip
def test_unusual_names(read, names, tmp_path):
    model = read(DOORS.replace("left", names[0]).replace("right", names[1]))
    assert tuple(model.state_names) == names
    assert_same(model, read(DOORS), names=False)
    with pytest.warns(bp.Note, match="the format cannot hold"):
        bp.write_model(model, tmp_path / "copy.pomdp")
    copy = bp.read_model(tmp_path / "copy.pomdp")
    assert_same(copy, model, names=False)
    assert tuple(name.removesuffix("_") for name in copy.state_names) == names


def test_accents_match_in_any_encoding(read):
    content = HEADER.replace("left", "e\u0301") + BODY.replace("left", "é")
    assert read(content).state_names[0] == "é"
    assert read(DOORS.replace("left", "é").encode("latin-1")).state_names[0] == "é"


@pytest.mark.parametrize(
    ("line", "weights"),
    [
        ("start: uniform", [1, 1, 1, 1]),
        ("start: 0 .25 0 .75", [0, 1, 0, 3]),
        ("start: 0 1 0 0", [0, 1, 0, 0]),
        ("start: c", [0, 0, 1, 0]),
        ("start: 0", [1, 0, 0, 0]),
        ("start: 1", [0, 1, 0, 0]),
        ("start: a d", [1, 0, 0, 1]),
        ("start: 1 3", [0, 1, 0, 1]),
        ("start include: b 1 d", [0, 1, 0, 1]),
        ("START Exclude : a", [0, 1, 1, 1]),
    ],
)
def test_start(read, line, weights):
    np.testing.assert_allclose(read(FOUR.format(line)).start, np.divide(weights, sum(weights)))


def test_costs_are_kept_as_costs(read):
    model = read(DOORS.replace("reward", "cost"))
    assert model.costs
    assert model.rewards.tolist() == [[1, -10], [1, 100]]
    assert model.reward_table().tolist() == [[-1, 10], [-1, -100]]


def test_a_file_without_observations_is_an_mdp(root):
    model = bp.read_model(root / "models" / "stock.mdp")
    assert isinstance(model, bp.MDP)
    np.testing.assert_allclose(model.reward_table().T, [[0, 4.2, 5.4, 5.4], [-3.6, -1.6, 0.4, 2.4]])


def test_a_given_discount_replaces_or_supplies_the_files(read):
    assert read(DOORS, discount=0.5).discount == 0.5
    assert read(DOORS.replace("discount: 0.9", ""), discount=0.5).discount == 0.5


def test_rounded_sums_are_scaled(read, recwarn):
    thirds = "discount: .5 values: cost states: 3 actions: 1 T: * : * {0} {0} {0} R: 0 : 0 : 0 1"
    np.testing.assert_allclose(transitions(read(thirds.format("0.33333"))), 1 / 3, rtol=1e-15)
    assert not recwarn
    with pytest.warns(Note, match="sum to 0.99, and, like 2 more rows, were taken as rounded"):
        np.testing.assert_allclose(transitions(read(thirds.format("0.33"))), 1 / 3, rtol=1e-15)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (DOORS.replace("values: reward", ""), "taking 'values: reward'"),
        (DOORS[: DOORS.index("R:")], "every reward is 0"),
        (DOORS + "discount: 0.9", "line 17: this replaces an earlier 'discount:'"),
    ],
)
def test_what_is_assumed_is_said(read, content, note):
    with pytest.warns(Note, match=note):
        assert read(content).discount == 0.9


@pytest.mark.parametrize("size", [1, 2, 3, 7, 64])
def test_words_and_comments_may_straddle_pieces(read, monkeypatch, size):
    expected = read(DOORS)
    monkeypatch.setattr(text, "_PIECE", size)
    monkeypatch.setattr(words, "_VOCABULARY_SIZE", 4)
    content = DOORS.replace("\n", "# T: open # x\r\n").replace("0.25 ", "0.25, ")
    assert_same(read(content), expected)
    with pytest.raises(bp.InputError, match="line 16: unknown state 'rihgt'"):
        read(content.replace("open : right", "open : rihgt"))


@st.composite
def painted_files(draw):
    """Random entries of every form, and the dense arrays that painting them in order gives."""
    states, actions = draw(st.integers(1, 4)), draw(st.integers(1, 2))
    observations = draw(st.integers(0, 3))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))

    def distribution(*shape):
        return random.multinomial(4, np.ones(shape[-1]) / shape[-1], shape[:-1]) / 4

    def spell(block):
        return " ".join(map(str, np.ravel(block)))

    def pick(shape):
        index = [slice(None) if random.random() < 0.4 else random.integers(n) for n in shape]
        return tuple(index), " : ".join("*" if i == slice(None) else str(i) for i in index)

    start = distribution(states)
    lines = [f"discount: 0.5 values: reward states: {states} actions: {actions}"]
    lines += [f"observations: {observations}" * bool(observations), f"start: {spell(start)}"]
    tables = {"T": np.zeros((actions, states, states))}
    tables["R"] = np.zeros((actions, states, states) + (observations,) * bool(observations))
    if observations:
        tables["O"] = np.zeros((actions, states, observations))
    for letter in draw(st.lists(st.sampled_from(list(tables)), max_size=14)):
        table = tables[letter]
        fields = table.ndim - random.integers(3)
        (index, named), shape = pick(table.shape[:fields]), table.shape[fields:]
        if letter == "R":
            choices = {spell(block := random.integers(-2, 3, shape)): block}
        elif not shape:
            choices = {"0": 0, "0.5": 0.5, "1": 1}
        else:
            choices = {spell(block := distribution(*shape)): block, "uniform": 1 / shape[-1]}
            if letter == "T":
                choices |= {"identity": np.eye(states)} if fields == 1 else {"reset": start}
        words = random.choice(list(choices))
        table[index] = choices[words]
        lines.append(f"{letter}: {named} {words}")
    # Rows that do not sum to 1 are mended cell by cell, so that earlier entries show through.
    for letter in sorted(set(tables) - {"R"}):
        for action, state in np.ndindex(actions, states):
            row = tables[letter][action, state]
            for column in random.permutation(len(row)):
                if abs(row.sum() - 1) > 1e-12:
                    row[column] = np.clip(row[column] + 1 - row.sum(), 0, 1)
                    lines.append(f"{letter}: {action} : {state} : {column} {row[column]}")
    return "\n".join(lines), tables


@pytest.mark.filterwarnings("ignore:.*every reward is 0")
@settings(max_examples=300)
@given(painted_files())
def test_the_last_entry_wins_cell_by_cell(read, case):
    content, tables = case
    model = read(content)
    np.testing.assert_allclose(transitions(model), tables["T"], atol=1e-12)
    if "O" in tables:
        np.testing.assert_allclose(dense(model.observations), tables["O"], atol=1e-12)
        rewards = np.einsum("ast,ato,asto->sa", tables["T"], tables["O"], tables["R"])
    else:
        rewards = np.einsum("ast,ast->sa", tables["T"], tables["R"])
    np.testing.assert_allclose(model.reward_table(), rewards, atol=1e-12)


@pytest.mark.parametrize(("states", "moves"), [(20_000, "identity"), (400, "uniform")])
def test_wildcards_cost_memory_only_where_they_are_not_zero(read, states, moves):
    content = (
        f"discount: .9 values: reward states: {states} actions: 1 observations: 1000\n"
        f"T: * : * : * 0  T: * {moves}  O: * : * : * 0  "
        + "".join(f"O: * : * : {seen} 0.05 " for seen in range(20))
        + "R: * : * : * : * 1  R: * : * : * : 3 21  R: 0 : 7 : * : 4 41"
    )
    read(DOORS)
    tracemalloc.start()
    rewards = read(content).rewards[:, 0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(rewards, 2 + 2 * (np.arange(states) == 7))
    assert peak < 60e6


def test_our_models_read_without_notes(root, recwarn):
    paths = [*root.glob("models/*.pomdp"), *root.glob("models/*.mdp")]
    assert [bp.read_model(path).n_states > 1 for path in paths] == [True] * max(3, len(paths))
    assert not recwarn


def test_public_files_read_and_survive_writing(shared, tmp_path):
    index = json.loads((shared / "pomdp" / "index.json").read_text())
    with pytest.raises(bp.InputError, match=r"floatreset.pomdp, line 41: 'OO:' .* another dialect"):
        bp.read_model(shared / "pomdp" / "files" / "floatreset.pomdp")
    del index["floatreset.pomdp"]
    for name, facts in index.items():
        model = bp.read_model(shared / "pomdp" / "files" / name)
        sizes = (model.n_states, model.n_actions, getattr(model, "n_observations", 0))
        assert sizes == (facts["states"], facts["actions"], facts["observations"]), name
        assert model.discount == facts["discount"]
        bp.write_model(model, tmp_path / "copy.pomdp")
        assert_same(bp.read_model(tmp_path / "copy.pomdp"), model)
