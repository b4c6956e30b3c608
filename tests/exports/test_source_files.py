"""What exported C++ and Java say and are called, and what is refused. No compiler is needed."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from exports import cases
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.exports.cpp import as_cpp
from bdi_pomdp.exports.java import as_java
from bdi_pomdp.exports.names import identifiers, reserved
from bdi_pomdp.exports.target import Target
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.features import Category, Count
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table

TEXT = st.lists(
    st.sampled_from([each[:200] for each in cases.AWKWARD]) | st.text(max_size=4), max_size=3
).map("".join)


def read(path):
    return Path(path).read_text(encoding="utf-8")


@pytest.mark.parametrize("output", ["when.hpp", "When.java"])
def test_a_file_begins_with_the_rules_and_replaces_only_its_like(cli, output):
    cases.courier().save("p.npz")
    for _ in range(2):
        assert cli("export", "p.npz", "-o", output).status == 0
    heading = read(output).partition("\n\n")[0]
    assert "deliberate when not blocked and road is None" in heading
    assert "Made by: world courier." in heading
    Path(output).write_text("// mine\n", encoding="utf-8")
    assert (cli("export", "p.npz", "-o", output).status, read(output)) == (2, "// mine\n")


@pytest.mark.parametrize("output", ["when.hpp", "When.java"])
def test_a_compiled_policy_begins_with_its_models_words(root, output):
    bp.compile(model="paper", grid=3, output=output)
    assert "never  where the intended hole is the closest" in read(output)
    bp.export(root / "tests/fixtures/age-table-1.npz", output)
    assert "with no plan, it plans for that hole up to a distance of" in read(output)


@pytest.mark.parametrize("output", ["when.hpp", "When.java"])
def test_a_caller_has_a_plan_unless_it_says_otherwise(output):
    space = StateSpace([Category(name, [False, True]) for name in ("has_plan", "blocked")])
    bp.export(Table.from_choices(space, META_ACTIONS, [1, 1, 0, 1], {}), output)
    assert re.findall(r"bool\w* (\w+) = true;", read(output))[-1:] == ["has_plan"]
    assert "blocked = true" not in read(output)


def test_solve_writes_them_too(cli, root):
    model = next(root.glob("models/*.mdp"))
    assert cli("solve", model, "-o", "plan.hpp", "-o", "Plan.java").status == 0
    assert "namespace plan {" in read("plan.hpp")
    assert "public final class Plan {" in read("Plan.java")


def test_a_name_that_no_class_can_have_is_refused_before_the_work(cli):
    assert "would hide" in cli("learn", "--logs", "absent.csv", "-o", "String.java").err


@given(st.lists(TEXT, unique=True, max_size=6))
@settings(max_examples=30)
def test_identifiers_are_legal_and_distinct(names):
    taken = reserved("cpp_keywords", "cpp_macros")
    with warnings.catch_warnings(record=True, action="always") as notes:
        found = identifiers(names, taken, "a field")
    assert len(set(found.values())) == len(names)
    assert all(re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*_?", each) for each in found.values())
    assert not taken & set(found.values())
    assert len(notes) == sum(name != each for name, each in found.items())


def test_a_legal_name_is_never_taken_by_another():
    with pytest.warns(bp.Note, match="cannot be the name of a field, so that is"):
        found = identifiers(["a b", "a-b", "a_b", "class", "é"], {"class"}, "a field")
    assert list(found.values()) == ["a_b_", "a_b_2", "a_b", "class_", "e"]


@pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
@given(TEXT)
@settings(max_examples=15)
def test_no_text_ends_a_comment_or_a_string(text):
    policy = cases.random_table([Category(text, [text])], [text, 1], made_by={"verdict": text})
    header, java = as_cpp(policy, Target(Path("a.hpp"))), as_java(policy, Target(Path("A.java")))
    assert not re.search(r"(\\|\?\?/)\s*$|[^\S \n]", header, re.MULTILINE)
    # Java reads an escape only after an odd number of backslashes. None may spell ASCII.
    assert java.isascii()
    assert not re.search(r"(?<!\\)(\\\\)*\\u(00[0-6]|007[^f]|(?![0-9a-f]{4}))", java)


def test_every_type_that_java_mentions_is_reserved():
    for policy in (cases.courier(), cases.uneven_ages()):
        source = as_java(policy, Target(Path("a.java"), "jason"))
        code = re.sub(r'(?s)"(\\.|[^"\\\n])*"(?!\')|//[^\n]*|/\*.*?\*/', "", source)
        types = set(re.findall(r"\b[A-Z]+[a-z]\w*", code)) - {"NaN"}
        assert types <= reserved("java_types", "jason_types", "java_lang")


@pytest.mark.parametrize(
    ("output", "options", "line"),
    [
        ("app/src/main/java/org/robot/When.java", {}, "package org.robot;"),
        ("src/java/lib/when.java", {"adapter": "jason"}, "package lib;"),
        ("when.java", {"adapter": "Jason"}, "package policy;"),
        ("src/java/lib/When.java", {"package": "a.b"}, "package a.b;"),
        ("src/main/java/When.java", {}, None),
    ],
)
def test_a_class_s_package(tmp_path, output, options, line):
    bp.export(cases.courier(), tmp_path / output, **options)
    assert re.findall(r"(?m)^package .*", read(tmp_path / output)) == [line] * bool(line)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("p.npz -o a.java --adapter behaviortree", "is a .hpp file"),
        ("p.npz -o a.java --adapter jasn", "did you mean 'jason'"),
        ("p.npz -o a.hpp --package a", "only a .java file"),
        ("p.npz -o A.java --package a;b", "cannot be the package"),
        ("p.npz -o A.java --package a.int", "cannot be the package"),
        ("p.npz -o A.java --package Org --adapter jason", "cannot be the package"),
        ("p.npz -o String.java", "would hide"),
        ("p.npz -o my-policy.java --adapter jason", "name the file my_policy.java"),
        ("p.npz -o a.hpp --features x", "--adapter"),
        ("p.npz -o a.hpp --adapter behaviortree --features reward", "its own column"),
        ("p.npz -o a.hpp --adapter behaviortree --interval 3", "one or the other"),
        ("c.npz -o a.hpp --adapter behaviortree", "act and deliberate"),
        ("-o a.hpp --adapter behaviortree --interval 0", "whole number"),
        ("-o a.hpp --interval 3", "--adapter"),
        ("-o a.hpp", "name a policy"),
    ],
)
@pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
def test_a_bad_request_is_one_line(cli, arguments, words):
    cases.courier().save("p.npz")
    Controller("ab", "x", [0], [[0]]).save("c.npz")
    finished = cli("export", *arguments.split())
    assert (finished.status, words in finished.err) == (2, True), finished.err
    assert sorted(path.name for path in Path().iterdir()) == ["c.npz", "p.npz"]


@pytest.mark.parametrize("output", ["big.hpp", "Big.java"])
def test_a_policy_that_is_too_large_is_refused_with_its_size(tmp_path, output):
    states = 64 * 5_000_001
    table = Table(StateSpace([Count("n", states)]), META_ACTIONS, np.zeros(states // 8, np.uint8))
    with pytest.raises(bp.InputError, match=r"320,000,064 states .* limit of 5,000,000"):
        bp.export(table, tmp_path / output)
