"""Reading POMDPX: against dense tables, against flat files, and with bad input."""

import gzip
import itertools
import re
import warnings
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp

ROVER = (files("bdi_pomdp") / "examples/rover.pomdpx").read_text()
SIZES = {"a": 2, "b": 2, "x0": 3, "x1": 3, "y0": 2, "y1": 2, "z0": 2, "z1": 2, "o": 2, "p": 3}
DECLARED = (
    '<StateVar vnamePrev="y0" vnameCurr="y1"><NumValues>2</NumValues></StateVar>'
    '<StateVar vnamePrev="x0" vnameCurr="x1" fullyObs="true"><NumValues>3</NumValues></StateVar>'
    '<StateVar vnamePrev="z0" vnameCurr="z1"><NumValues>2</NumValues></StateVar>'
    '<ObsVar vname="o"><NumValues>2</NumValues></ObsVar>'
    '<ObsVar vname="p"><NumValues>3</NumValues></ObsVar>'
    '<ActionVar vname="a"><NumValues>2</NumValues></ActionVar>'
    '<ActionVar vname="b"><NumValues>2</NumValues></ActionVar><RewardVar vname="r"/>'
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("pomdpx") / "model.pomdpx"

    def call(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return bp.read_model(path, **options)

    return call


def spelled(variable, value):
    return f"{'a' if variable in 'ab' else 'o' if variable in 'op' else 's'}{value}"


def entry(instance, numbers):
    return f"<Entry><Instance>{instance}</Instance><ProbTable>{numbers}</ProbTable></Entry>"


def element(targets, parents, body, kind="TBL"):
    tag = "Func" if targets == "r" else "CondProb"
    head = f"<Var>{targets}</Var><Parent>{parents or 'null'}</Parent>"
    return f'<{tag}>{head}<Parameter type="{kind}">{body}</Parameter></{tag}>\n'


def document(declared, start, transitions, observations="", rewards=""):
    return (
        f"<pomdpx><Discount>0.9</Discount>\n<Variable>{declared}</Variable>\n"
        + (start and f"<InitialStateBelief>{start}</InitialStateBelief>")
        + f"<StateTransitionFunction>{transitions}</StateTransitionFunction>"
        + (observations and f"<ObsFunction>{observations}</ObsFunction>")
        + f"<RewardFunction>{rewards or element('r', '', entry('', 1))}</RewardFunction></pomdpx>"
    )


def random_table(random, targets, candidates):
    """An element of overlapping entries or a diagram, and the dense table that it stands for."""
    parents = random.permutation(candidates)[: random.integers(len(candidates) + 1)].tolist()
    own = [] if targets == "r" else targets.split()
    axes = parents + own
    dense, body = np.zeros([SIZES[each] for each in axes]), ""
    for turn in range(4):
        words = [random.choice(["*", "-", "value"][: 3 if turn else 2]) for _ in parents]
        index = tuple(
            random.integers(SIZES[each]) if word == "value" else slice(None)
            for each, word in zip(parents, words, strict=True)
        )
        shape = [
            SIZES[v] if w == "-" else 1 for v, w in zip(parents, words, strict=True) if w != "value"
        ]
        rows = random.random([*shape, np.prod([SIZES[each] for each in own], dtype=int)])
        if own:
            rows *= rows > 0.7 * rows.max(axis=-1, keepdims=True)
            rows /= rows.sum(axis=-1, keepdims=True)
        dense[index] = rows.reshape([*shape, *(SIZES[each] for each in own)])
        words = [
            spelled(v, i) if w == "value" else w
            for v, w, i in zip(parents, words, index, strict=True)
        ]
        body += entry(" ".join(words + ["-"] * len(own)), " ".join(map(str, rows.ravel())))

    def diagram(order, path):
        if not order:
            return f"<Terminal>{dense[tuple(path[each] for each in axes)]}</Terminal>"
        edges = (
            f'<Edge val="{spelled(order[0], at)}">'
            f"{diagram(order[1:], path | {order[0]: at})}</Edge>"
            for at in range(SIZES[order[0]])
        )
        return f'<Node var="{order[0]}">{"".join(edges)}</Node>'

    kind = random.choice(["TBL", "DD"])
    body = body if kind == "TBL" else f"<DAG>{diagram(random.permutation(axes).tolist(), {})}</DAG>"
    return (
        element(targets, " ".join(parents), body, kind),
        dense,
        [list(SIZES).index(v) for v in axes],
    )


@pytest.mark.parametrize("seed", range(25))
def test_random_files_equal_the_products_of_their_dense_tables(read, seed):
    random = np.random.default_rng(seed)
    earlier = ["a", "b", "x0", "y0", "z0"]
    joint = {"y1 z1": [*earlier, "x1"]} if seed % 2 else {"z1": ["a", "y1"], "y1": ["x1", "y0"]}
    sections = [
        [random_table(random, *each) for each in section]
        for section in (
            {"y0 z0": ["x0"], "x0": []}.items(),
            (joint | {"x1": earlier}).items(),
            {"o": ["a", "x1", "y1"], "p": ["b", "z1", "o"]}.items(),
            [("r", earlier), ("r", ["a", "y0", "x1", "p"])],
        )
    ]
    model = read(document(DECLARED, *("".join(each[0] for each in part) for part in sections)))

    def product(tables, *axes):
        ones = np.ones([list(SIZES.values())[axis] for axis in axes])
        return np.einsum(ones, axes, *itertools.chain(*(each[1:] for each in tables)), axes)

    start = product(sections[0], 2, 4, 6).ravel()
    moves = product(sections[1], 0, 1, 2, 4, 6, 3, 5, 7).reshape(4, 12, 12)
    sights = product(sections[2], 0, 1, 3, 5, 7, 8, 9).reshape(4, 12, 6)
    paid = sum(product([each], 0, 1, 2, 4, 6, 3, 5, 7, 8, 9) for each in sections[3])
    rewards = np.einsum("ast,ato,asto->sa", moves, sights, paid.reshape(4, 12, 12, 6))
    kept = np.flatnonzero(start @ np.linalg.matrix_power(np.eye(12) + moves.sum(axis=0), 12))
    assert list(model.state_names) == [f"s{at // 4} s{at // 2 % 2} s{at % 2}" for at in kept]
    np.testing.assert_allclose(model.start, start[kept])
    np.testing.assert_allclose(model.rewards, rewards[kept])
    for action in range(4):
        np.testing.assert_allclose(
            model.transitions[action].toarray(), moves[action][kept][:, kept]
        )
        for number, name in enumerate(model.observation_names):
            x, o, p = (int(word[1]) for word in name.split())
            expected = sights[action, kept, 3 * o + p] * (kept // 4 == x)
            np.testing.assert_allclose(model.observations[action].toarray()[:, number], expected)


def test_a_public_file_equals_its_flat_namesake(shared):
    model = bp.read_model(shared / "pomdp/pomdpx/RockSample_7_8.pomdpx")
    assert (model.n_states, model.n_actions) == (12_800, 13)
    model = bp.read_model(shared / "pomdp/pomdpx/Hallway.pomdpx")
    flat = bp.read_model(next((shared / "pomdp/files").glob("hallway.pomdp*")))
    kept = [int(name[1:]) for name in model.state_names]
    np.testing.assert_allclose(model.start, flat.start[kept], atol=1e-6)
    np.testing.assert_allclose(model.rewards, flat.rewards[kept], atol=1e-6)
    for own, other in zip(model.transitions, flat.transitions, strict=True):
        np.testing.assert_allclose(own.toarray(), other.toarray()[kept][:, kept], atol=1e-6)


def switches(count, start, step="identity", observed="false"):
    """Many two-valued variables, each on its own."""
    declared = "".join(
        f'<StateVar vnamePrev="v{at}_0" vnameCurr="v{at}_1" fullyObs="{observed}">'
        "<NumValues>2</NumValues></StateVar>"
        for at in range(count)
    )
    return document(
        f'{declared}<ActionVar vname="a"><NumValues>2</NumValues></ActionVar>'
        '<RewardVar vname="r"/>',
        start and "".join(element(f"v{at}_0", "", entry("-", start)) for at in range(count)),
        "".join(element(f"v{at}_1", f"v{at}_0", entry("- -", step)) for at in range(count)),
    )


def test_only_reachable_states_are_built(read):
    model = read(switches(29, "0 1"))
    assert list(model.state_names) == [" ".join(["s1"] * 29)]
    with pytest.raises(bp.InputError, match="cannot be reached from the start"):
        model.state_values(" ".join(["s0"] * 29))


def test_a_fully_observed_model_needs_no_start_and_no_observations(read):
    model = read(switches(2, "", observed="true"))
    assert model.start.tolist() == [0.25] * 4
    assert model.observation_names == model.state_names


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((40, "uniform"), "line 2: <Variable>: it declares 1,099,511,627,776 states"),
        ((26, "uniform"), "67,108,864 states"),
        ((29, "1 0", "uniform"), "over 100,000,000 outcomes"),
    ],
)
def test_a_small_file_with_too_many_states_is_refused(read, arguments, complaint):
    with pytest.raises(bp.InputError, match=complaint):
        read(switches(*arguments))


def test_templates_that_double_at_every_level_are_refused(read):
    half = '<Edge val="{}"><SubDAG type="template" idref="t{}"/></Edge>'.format
    templates = "".join(
        f'<SubDAGTemplate id="t{at}"><Node var="sample_0">{half("good", at + 1)}'
        f"{half('bad', at + 1)}</Node></SubDAGTemplate>"
        for at in range(60)
    )
    text = ROVER.replace('idref="untouched"', 'idref="t0"', 1).replace(
        "</DAG>", f"</DAG>{templates}"
    )
    last = '<SubDAGTemplate id="t60"><Terminal>0.5</Terminal></SubDAGTemplate>'
    with pytest.raises(bp.InputError, match="over 1,000,000 paths"):
        read(text.replace("</DAG>", f"</DAG>{last}"))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("move rover_0<", "move rovr_0<", "<Parent>: unknown variable 'rovr_0'; did you mean"),
        ("drive base -", "drive bass -", "<Instance>: for rover_0, unknown value 'bass'"),
        ("drive base -", "drive base", "<Instance>: it needs 3 values"),
        (">1 0 0<", ">1 0<", "<ProbTable>: it needs 3 numbers, one for each value of rover_1"),
        ("0.8 0.2 0.2", "0.8 0.3 0.2", "<ProbTable>: .* move=check, rover_1=base, .* sum to 1.1"),
        ("0.8 0.2 0.2", "1.2 -0.2 0.2", "<ProbTable>: .* a probability is from 0 to 1"),
        ("0.8 0.2 0.2", "0,8 0,2 0,2", "<ProbTable>: '0,8' is not a finite number"),
        ("10 -10", "10 nan", "<ValueTable>: 'nan' is not a finite number"),
        ("check rock - -", "check rock * -", "<ProbTable>: identity needs"),
        ("move rover_1 s", "move rover_0 s", "<Parent>: rover_0 cannot stand here"),
        ("<Var>gain", "<Var>gains", "<Var>: unknown reward variable"),
        ('fullyObs="true"', 'fullyobs="true"', "<StateVar>: unknown attribute 'fullyobs'"),
        ('fullyObs="true"', 'fullyObs="yes"', "<StateVar>: fullyObs must be true or false"),
        ("rock base exit", "rock base rock", "<ValueEnum>: two values are named"),
        ('vname="sensor"', 'vname="move"', "<ObsVar>: two variables are named"),
        (">0.9<", ">90<", "<Discount>: it must be from 0 to 1"),
        ("<Discount>", "<Horizon/><Discount>", "<Horizon>: in <pomdpx>, unknown element"),
        ('type="TBL"', 'type="CONT"', "<Parameter>: its type must be TBL or DD"),
        ('idref="untouched"', 'idref="other"', "<SubDAG>: unknown template"),
        ('<Edge val="exit">', '<Edge val="base">', "<Edge>: rover_0 has an edge for this value"),
        ('"persistent" var="sample_1"', '"template" idref="untouched"', "<SubDAG>: .* itself"),
        ("<pomdpx", '<!DOCTYPE a [<!ENTITY b "c">]><pomdpx', "it may not declare entities"),
        ("</Variable>", "</Variables>", "this is not well-formed XML"),
    ],
)
def test_a_fault_is_reported_with_its_element_and_line(read, old, new, complaint):
    line = ROVER[: ROVER.index(old)].count("\n") + 1
    with pytest.raises(bp.InputError, match=f"model.pomdpx, line {line}: {complaint}"):
        read(ROVER.replace(old, new, 1))


def test_a_row_that_is_left_out_is_reported_if_it_can_be_reached(read):
    text = re.sub('<Edge val="exit">.*', "", ROVER)
    with pytest.raises(bp.InputError, match=r"line 43: <CondProb>: .* rover_0=exit.* sum to 0"):
        read(text)
    assert read(text.replace("0 1 0  0 0 1", "0 1 0  0 1 0")).n_states == 4


def test_a_missing_discount_can_be_given(read):
    text = re.sub("<Discount>.*", "", ROVER)
    with pytest.raises(bp.InputError, match="discount=X"):
        read(text)
    assert read(text, discount=0.5).discount == 0.5


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff\n\n" + ROVER.replace("\n", "\r\n"),
        ROVER.replace("\n", " ").replace("identity", " Identity <!-- stays --> "),
        ROVER.replace("<pomdpx", '<pomdpx xmlns="urn:x"').replace("drive base -", "0 1 -"),
        ROVER.encode("utf-16"),
        gzip.compress(ROVER.encode()),
    ],
    ids=["windows", "one line", "namespace and numbers", "utf-16", "gzip"],
)
def test_a_file_as_people_save_it_gives_the_same_model(read, content):
    model, clean = read(content), read(ROVER)
    assert (model.rewards == clean.rewards).all()
    assert all((a != b).nnz == 0 for a, b in zip(model.transitions, clean.transitions, strict=True))


PIECES = re.findall(r"[\w.*-]+|[^\w.*-]+", ROVER)
WORDS = sorted({each for each in PIECES if each[0].isalnum()} | {"*", "-", "", "1e999", "9" * 30})
PLACES = [at for at, piece in enumerate(PIECES) if re.match(r"[\w*-]", piece)]


@settings(max_examples=150)
@given(
    st.dictionaries(
        st.sampled_from(PLACES), st.sampled_from(WORDS) | st.text(max_size=2), max_size=2
    ),
    st.sets(st.integers(0, ROVER.count("\n")), max_size=2),
)
def test_a_damaged_file_is_a_model_or_a_message(read, changes, dropped):
    lines = "".join(changes.get(at, piece) for at, piece in enumerate(PIECES)).split("\n")
    try:
        with warnings.catch_warnings(action="ignore", category=bp.Note):
            model = read("\n".join(line for at, line in enumerate(lines) if at not in dropped))
    except bp.InputError as error:
        assert "model.pomdpx" in str(error) and "\n" not in str(error)
        return
    for matrix in (*model.transitions, *model.observations):
        np.testing.assert_allclose(matrix.sum(axis=1), 1)


def test_states_and_observations_go_by_their_variables(read):
    model, random = read(ROVER), np.random.default_rng(0)
    state, seen, reward = model.sample({"sample_0": "good", "rover": "rock"}, "drill", random)
    assert (model.state_values(state), reward) == ({"rover": "rock", "sample": "bad"}, 10)
    assert model.observation_values(seen) == {"rover": "rock", "sensor": "good"}
    belief = model.update(model.start, {"move": "check"}, {"rover_1": "base", "sensor": "bad"})
    assert model.marginals(belief)["sample"] == pytest.approx({"good": 0.2, "bad": 0.8})
    assert model.marginals({"rover": "exit", "sample": "bad"})["rover"]["exit"] == 1
    for wrong, complaint in (
        ({"rover": "rock"}, "needs a value for sample"),
        ({"rover": "rock", "sampel": "bad"}, "did you mean 'sample'"),
        ({"rover": "rock", "sample": "poor"}, "unknown value 'poor'"),
        ("rock", "give a value for each of rover, sample"),
    ):
        with pytest.raises(bp.InputError, match=complaint):
            model.state_values(wrong)
    with pytest.raises(bp.InputError, match="never starts"):
        model.start_given({"rover": "exit"})
