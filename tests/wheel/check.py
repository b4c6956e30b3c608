"""Install the project as a user would, far from the checkout, and run every command there.

The environment has no extras, and nothing can be written in the package's folder.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SMALL = "--grid 4 --ticks 1000"
COMMANDS = [
    "compile --grid 4 -o table.npz",
    "explain table.npz -o table.png",
    "export table.npz -o table.json",
    f"evaluate {SMALL} --agents bold,table.npz --dynamism 10,20 --trials 5 -o sweep",
    f"watch {SMALL} --agents bold,table.npz -o replay.html",
    "watch --world classic --ticks 500 -o classic.html",
    "watch --world mice --steps 20 -o mice.html",
    "watch --world city --ticks 500 -o city.html",
    "watch --world nasa --steps 100 -o nasa.html",
    "watch --world truckworld --minutes 60 -o truckworld.html",
    "watch --world driving --ticks 30 --grid 3 -o driving.html",
    "watch --world phoenix --hours 1 -o phoenix.html",
    "learn --logs log-1.csv -o logged.npz",
    "drift logged.npz log-1.csv",
    f"learn --world tileworld {SMALL} --decisions 10000 -o learned.npz",
    "export learned.npz -o learned.py",
    "export learned.npz -o learned.hpp --adapter behaviortree",
    "export learned.npz -o Learned.java --adapter jason",
    "solve stock.mdp -o stock.npz",
    "solve pump.pomdp -o pump.npz",
    "compare forest:20 --solvers auto,value-iteration --repeats 1 -o comparison",
    "reproduce --quick --trials 4 -o paper",
    "warmup classic",
]
# What a user may try without each extra.
NEEDS_EXTRA = {
    "agentspeak": "bp.add_reconsider(None, 'table.npz')",
    "dask": "bp.evaluate(scheduler='tcp://127.0.0.1:1', grid=4)",
    "gymnasium": "bp.as_gymnasium()",
    "langgraph": "import bdi_pomdp.interop.langgraph",
    "py-trees": "import bdi_pomdp.interop.py_trees",
    "smolagents": "import bdi_pomdp.interop.smolagents",
    "peers": "bp.compare(models='forest:20', solvers='quantecon:value-iteration')",
    "pettingzoo": "bp.as_pettingzoo('mice')",
    "pomdp-py": "from bdi_pomdp.interop import pomdp_py as to; "
    "to.to_agent(bp.read_model('pump.pomdp'))",
}


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != status:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done


def wheel(python):
    # setuptools packs what earlier builds left in build/, so it gets a fresh copy.
    shutil.copytree(
        ROOT / "bdi_pomdp", "source/bdi_pomdp", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", "./source")
    shutil.rmtree("source")
    return next(Path("dist").glob("*.whl"))


def files(package):
    found = (path for path in package.rglob("*") if path.is_file())
    return {path.relative_to(package) for path in found if "__pycache__" not in path.parts}


def make_read_only(package):
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        if folder.name != "__pycache__":
            # Permissions do not stop root. A file in the place of the cache folder does.
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
            (folder / "__pycache__").touch()
            folder.chmod(0o555)


def install(interpreter, from_git):
    run(interpreter, "-m", "venv", "environment")
    python = Path(sysconfig.get_path("scripts", "venv", {"base": Path.cwd() / "environment"}))
    python /= "python"
    source = f"git+{ROOT.as_uri()}" if from_git else wheel(python)
    run(python, "-m", "pip", "install", "--no-compile", source)
    package = next(Path("environment").glob("**/site-packages/bdi_pomdp"))
    if missing := files(ROOT / "bdi_pomdp") - files(package):
        sys.exit(f"not installed: {', '.join(map(str, missing))}")
    make_read_only(package)
    return python


def check_commands(python):
    program = python.with_name("bdi-pomdp")
    listing = "from bdi_pomdp.cli.main import COMMANDS; print(*COMMANDS)"
    assert set(run(python, "-c", listing).stdout.split()) == {line.split()[0] for line in COMMANDS}
    for line in COMMANDS:
        started, words = time.monotonic(), line.split()
        done = run(program, *words, "--json")
        assert json.loads(done.stdout), line
        assert "-o" not in words or Path(words[words.index("-o") + 1]).exists(), line
        assert "Traceback" not in done.stderr and "every run" not in done.stderr, done.stderr
        print(f"ok {time.monotonic() - started:3.0f} s  bdi-pomdp {line}", flush=True)


def check_extras(python):
    for extra, code in NEEDS_EXTRA.items():
        said = run(python, "-c", f"import bdi_pomdp as bp; {code}", status=1).stderr
        assert said.rstrip().endswith(f'pip install ".[{extra}]"'), said
        print(f"ok  without {extra}, its install command is named", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--git", action="store_true", help="install the last commit by its URL")
    options = parser.parse_args()
    interpreter = Path(shutil.which(options.python) or options.python).absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in ("PYTHONPATH", "NUMBA_CACHE_DIR", "BDI_POMDP_CACHE"):
            os.environ.pop(name, None)
        python = install(interpreter, options.git)
        os.environ["XDG_CACHE_HOME"] = str(Path(folder, "cache"))
        for name in ("models/stock.mdp", "models/pump.pomdp", "tests/fixtures/log-1.csv"):
            shutil.copy(ROOT / name, ".")
        check_commands(python)
        check_extras(python)
        os.chdir(ROOT)


if __name__ == "__main__":
    main()
