"""Install the project into .venv and run a task. It needs only Python, on any system.

`make TASK` does the same.
"""

import argparse
import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
DEMO = [
    "bdi-pomdp compile --model age-aware --grid 20 --dynamism 20 --planning-cost 4"
    " -o results/policy.npz",
    "bdi-pomdp explain results/policy.npz -o results/policy.png",
    "bdi-pomdp evaluate --grid 20 --dynamism 10,20,40 --planning-cost 4"
    " --agents bold,cautious,paper,survival,age-aware --trials 1000 -o results/demo",
]
SITE = "sphinx-build --quiet --fail-on-warning --doctree-dir build/doctrees docs build/site"
STATIC_CHECKS = ["ruff check .", "ruff format --check .", "mypy", "lint-imports", SITE]


def programs(environment: str) -> Path:
    """The folder of a virtual environment's programs: bin, or Scripts on Windows."""
    return Path(sysconfig.get_path("scripts", "venv", {"base": str(ROOT / environment)}))


def call(*words: str | Path) -> None:
    if status := subprocess.run(words, cwd=ROOT, check=False).returncode:
        sys.exit(status)


def run(*lines: str, environment: str = ".venv") -> None:
    for line in lines:
        print(f"$ {line}", flush=True)
        program, *arguments = shlex.split(line)
        call(programs(environment) / program, *arguments)


def install(extra: str = "") -> None:
    """Install the project with an extra, unless that was done since pyproject.toml last changed."""
    stamp = ROOT / ".venv" / f".installed-{extra}"
    if stamp.exists() and stamp.stat().st_mtime > (ROOT / "pyproject.toml").stat().st_mtime:
        return
    if not programs(".venv").exists():
        call(sys.executable, "-m", "venv", ".venv")
    target = f"'.[{extra}]'" if extra else "."
    run(f"python -m pip install --quiet --no-compile --editable {target}")
    stamp.touch()


def demo() -> None:
    install()
    run(*DEMO)


def docs() -> None:
    install("docs")
    run(SITE)
    print(f"Open {ROOT / 'build' / 'site' / 'index.html'}")


def test() -> None:
    install("dev")
    # These two keep a core each. With the kernels on disk, pytest's workers do not both compile.
    with ThreadPoolExecutor() as pool:
        wheel = pool.submit(run, "python tests/wheel/check.py")
        run(*STATIC_CHECKS, "bdi-pomdp warmup")
        wheel.result()
    run("pytest -n 2 -q")


def test_lowest() -> None:
    """The lowest versions have no wheels for the newest Pythons, so run this with the oldest."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    # Only an extra that is named counts as direct, and gets its lowest versions.
    extras = project["optional-dependencies"].keys() - {"benchmarks"}
    os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".venv-lowest" / "kernels")
    call(sys.executable, "-m", "venv", "--clear", ".venv-lowest")
    run(
        "python -m pip install --quiet uv",
        "uv pip install --quiet --python .venv-lowest --resolution lowest-direct"
        " --requirements pyproject.toml --editable . --extra " + " --extra ".join(extras),
        "pytest -n 2 -q",
        environment=".venv-lowest",
    )


TASKS = {"demo": demo, "docs": docs, "test": test, "test-lowest": test_lowest}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    task = TASKS[parser.parse_args().task]
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"bdi-pomdp needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    try:
        task()
    except KeyboardInterrupt:
        sys.exit(130)
