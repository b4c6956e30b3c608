"""Every public name, argument, flag, setting and result key is a line of fixtures/surface.txt.

A release may add lines to that file. Changing or removing one breaks somebody's program.
"""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
import typer.main

import bdi_pomdp as bp
from bdi_pomdp.cli.main import COMMANDS, _application
from bdi_pomdp.trials.strategies import agent_names
from bdi_pomdp.worlds.registry import BUILT_IN, make_world, settings_class

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
API_PAGE = (ROOT / "docs" / "reference" / "api.md").read_text()
PUBLIC_MODULES = re.findall(r"^\| `(bdi_pomdp\.[\w.]+)`", API_PAGE, re.MULTILINE)
# Users implement these, or are handed them. They do not construct them.
NOT_CALLED = {
    "Solution",
    "Strategy",
    "World",
    "SharedWorld",
    "Planner",
    "MetaModel",
    "InputError",
    "Note",
    "ConvergenceWarning",
}


def pinned(*kinds):
    lines = (FIXTURES / "surface.txt").read_text().splitlines()
    return {line for line in lines if line.split()[0] in kinds}


def parameters(name, function):
    """A line each, so that a new keyword adds a line and changes none."""
    yield f"python {name}"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            by_place = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
            # Callers never write the name of a ** parameter.
            shown = each.replace(annotation=each.empty)
            shown = shown.replace(name="settings") if each.name == "keywords" else shown
            yield f"python {name}({shown})" + f" at {place}" * by_place


def members(name, thing, names):
    for member in names:
        found = getattr(thing, member)
        if inspect.isroutine(found):
            yield from parameters(f"{name}.{member}", found)
        else:
            yield f"python {name}.{member}"


def samples(folder):
    mdp, pomdp = (bp.read_model(ROOT / "models" / name) for name in ("stock.mdp", "pump.pomdp"))
    reports, learned = [], bp.learn(logs=FIXTURES / "log-1.csv")
    solution = bp.solve(mdp, progress=reports.append)
    estimate = bp.MDP.from_simulator(lambda state, action: (state, 1, True), [0], 1, 0.5, samples=1)
    return {
        "What a policy earns in a simulator": estimate.evaluate_in_simulator(bp.solve(estimate)),
        "An MDP": mdp,
        "A POMDP": pomdp,
        "A factored POMDP": bp.read_model(ROOT / "bdi_pomdp/examples/rover.pomdpx"),
        "An MDP's solution": solution,
        "A POMDP's solution": bp.solve(pomdp),
        "A solve's progress": reports[0],
        "A check": bp.check_solution(mdp, solution),
        "A table": learned.policy,
        "An age table": bp.load_policy(FIXTURES / "age-table-1.npz"),
        "A pace estimator": bp.load_policy(FIXTURES / "age-table-1.npz").pace_estimator(),
        "A controller": bp.load_policy(FIXTURES / "controller-1.npz"),
        "Alpha vectors": bp.load_policy(FIXTURES / "alpha-vectors-1.npz"),
        "What was learned": learned,
        "A gain": learned.gain,
        "An explanation": bp.explain(learned),
        "An agent": bp.Agent(bp.Tileworld(), lambda beliefs, intention: True),
        "A meta-level model": bp.Tileworld.meta_models[0],
        "A trigger": bp.Trigger(interval=1),
        "A counter": learned.policy.counter(),
        "Drift": bp.drift(learned, FIXTURES / "log-1.csv"),
        "A driving world": bp.Driving(),
        "A driving environment": bp.driving_environment(),
        "A recorder": bp.Recorder(folder / "log.csv"),
    }


def python_surface(folder):
    prefixes = {import_module(name): name.rpartition(".")[2] + "." for name in PUBLIC_MODULES}
    for module, prefix in {bp: "", **prefixes}.items():
        for name in module.__all__:
            if callable(getattr(module, name)) and name not in NOT_CALLED:
                yield from parameters(prefix + name, getattr(module, name))
            else:
                yield f"python {prefix}{name}"
    yield from parameters("GymnasiumWorld.replanning", bp.GymnasiumWorld.replanning)
    for protocol in (bp.World, bp.SharedWorld, bp.Planner, bp.Strategy):
        names = [name for name in dir(protocol) if not name.startswith("_")]
        yield from members(protocol.__name__, protocol, names)
    for name, thing in samples(folder).items():
        listed = re.search(rf"^\| {name} \| (.*) \|$", API_PAGE, re.MULTILINE)[1]
        yield from members(f"<{name}>", thing, re.findall(r"`(\w+)`", listed))


def command_surface():
    settings = {f"world_{name}" for name in settings_class("tileworld").model_fields}
    for name in COMMANDS:
        for option in typer.main.get_command(_application([name])).commands[name].params:
            if option.name not in settings:
                flags = " ".join([*option.opts, *option.secondary_opts])
                yield f"flag {name} {flags}" + f" = {option.default}" * (option.default is not None)
    for world in BUILT_IN:
        for setting, default in settings_class(world).read({}).model_dump().items():
            yield f"setting {world} {setting} = {default}"
        built = make_world(world, {})
        yield from (f"agent {world} {rule}" for rule in agent_names(built))
        yield from (f"measure {world} {name}" for name in built.measures())


SMALL = ["--grid", 4, "--ticks", 500]
TABLE = FIXTURES / "table-1.npz"
RUNS = {
    "compile": ["compile", "--grid", 4],
    "learn": ["learn", *SMALL, "--world", "tileworld", "--decisions", 10_000],
    "learn-logs": ["learn", "--logs", FIXTURES / "log-1.csv"],
    "explain": ["explain", TABLE],
    "export": ["export", TABLE, "-o", "table.json"],
    "drift": ["drift", FIXTURES / "with-reference-1.npz", FIXTURES / "counts-1.json"],
    "evaluate": ["evaluate", *SMALL, "--trials", 3, "--dynamism", "10,20"],
    "watch": ["watch", *SMALL, "--agents", "bold"],
    "solve-mdp": ["solve", ROOT / "models" / "stock.mdp"],
    "solve-pomdp": ["solve", ROOT / "models" / "pump.pomdp"],
    "compare": ["compare", "forest:20", "--solvers", "auto,gauss-seidel", "--repeats", 1],
}


def result_keys(name, result):
    for key, value in result.items():
        yield f"json:{name} {key}"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield from (f"json:{name} {key}[].{column}" for column in value[0])


@pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
def test_python_names_and_arguments(tmp_path):
    assert set(python_surface(tmp_path)) == pinned("python")


def test_flags_settings_agents_and_measures():
    assert set(command_surface()) == pinned("flag", "setting", "agent", "measure")


@pytest.mark.parametrize("name", RUNS)
def test_the_keys_of_a_command_s_json(name, cli):
    assert set(result_keys(name, cli(*RUNS[name], "--json").json)) == pinned(f"json:{name}")


def test_the_api_page_lists_the_public_names():
    assert sorted(re.findall(r"^\| `bp\.(\w+)", API_PAGE, re.MULTILINE)) == sorted(bp.__all__)


@pytest.mark.parametrize("name", sorted(bp._HOMES))
def test_a_public_name_has_an_example_and_no_loose_types(name):
    thing = getattr(bp, name)
    assert ">>> " in thing.__doc__
    if inspect.isfunction(thing):
        described = set(re.findall(r"\w+", thing.__doc__))
        assert set(inspect.signature(thing).parameters) - {"keywords"} <= described
        assert "Any" not in map(inspect.formatannotation, thing.__annotations__.values())


def test_type_checkers_see_every_public_name():
    imports = [
        (alias.name, node.module.removeprefix("bdi_pomdp."))
        for node in ast.walk(ast.parse(inspect.getsource(bp)))
        for alias in (node.names if isinstance(node, ast.ImportFrom) else [])
        if alias.asname == alias.name
    ]
    assert dict(imports) == bp._HOMES


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_uses_only_public_modules(path):
    assert set(re.findall(r"bdi_pomdp\.[\w.]+", path.read_text())) <= set(PUBLIC_MODULES)
