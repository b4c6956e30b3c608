"""Nanoseconds a look-up in exported C++ and Java, beside the library's own in Python.

Each language fills in the features of 4,096 random states and looks them up, over and over, for a
third of a second of CPU time. A language whose compiler is missing is left out.

    python benchmarks/exports.py
"""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.policies import tree
from bdi_pomdp.policies.base import META_ACTIONS, Policy
from bdi_pomdp.policies.features import Binned, Category
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table

ROOT = Path(__file__).parents[1]
SECONDS = 0.33
ROADS = ("gravel", "mud", "sand", "tarmac")

CPP = """
#include <cstdio>
#include <ctime>
#include <iostream>
#include "When.hpp"
using namespace When;
const char* roads[] = {"gravel", "mud", "sand", "tarmac"};
int main() {
  static int states[4096][8];
  for (auto& r : states) for (int& n : r) std::cin >> n;
  long long sum = 0, rounds = 0;
  const std::clock_t begun = std::clock();
  for (; std::clock() - begun < SECONDS * CLOCKS_PER_SEC; ++rounds)
    for (const auto& r : states) { LOOK_UP }
  const double spent = 1e9 * (std::clock() - begun) / CLOCKS_PER_SEC;
  std::printf("%f %lld", spent / rounds / 4096, sum / rounds);
}
"""
JAVA = """
import java.lang.management.*;
public class Main {
  static final String[] roads = {"gravel", "mud", "sand", "tarmac"};
  static long round(int[][] states) {
    long sum = 0;
    for (int[] r : states) { LOOK_UP }
    return sum;
  }
  public static void main(String[] arguments) {
    java.util.Scanner input = new java.util.Scanner(System.in);
    int[][] states = new int[4096][8];
    for (int[] r : states) for (int i = 0; i < 8; i++) r[i] = input.nextInt();
    ThreadMXBean clock = ManagementFactory.getThreadMXBean();
    String result = "";
    // The first pass is for the JIT compiler.
    for (int pass = 0; pass < 2; pass++) {
      long sum = 0, rounds = 0, begun = clock.getCurrentThreadCpuTime();
      for (; clock.getCurrentThreadCpuTime() - begun < SECONDS * 1e9; rounds++)
        sum += round(states);
      result = (clock.getCurrentThreadCpuTime() - begun) / 4096.0 / rounds + " " + sum / rounds;
    }
    System.out.print(result);
  }
}
"""


class Case(NamedTuple):
    """One look-up in each language, of the state that a row `r` of numbers below 20 stands for."""

    name: str
    policy: Policy
    python: Callable[[Any, list[int]], int]
    cpp: str
    java: str


def learned_table() -> Table:
    """A table of the shape that `learn` gives: a boolean, a category and two numbers."""
    numbers = [Binned("distance", [2, 5, 9, 14]), Binned("moves", [3, 8])]
    space = StateSpace([Category("blocked", [False, True]), Category("road", ROADS), *numbers])
    choices = np.random.default_rng(0).integers(2, size=space.size)
    fallback: tree.Tree = {"feature": "blocked", "is": True, "then": 1, "else": 0}
    return Table.from_choices(space, META_ACTIONS, choices, fallback=fallback)


def cells(r: list[int]) -> dict[str, tuple[int, int]]:
    return {"agent": (r[0], r[1]), "closest": (r[2], r[3]), "intention": (r[4], r[5])}


def cases() -> list[Case]:
    def table(name: str, policy: Policy, python: Callable[..., int], setting: str) -> Case:
        java = setting.replace("{", "new When.Cell(").replace("}", ")")
        java = f"When.Features f = new When.Features(); {java} if (When.reconsider(f)) sum++;"
        return Case(name, policy, python, f"Features f; {setting} sum += reconsider(f);", java)

    def shipped(name: str) -> Policy:
        return bp.load_policy(ROOT / "compiled_policies" / f"{name}.npz")

    on_grid = "f.agent = {r[0], r[1]}; f.closest = {r[2], r[3]}; f.intention = {r[4], r[5]};"
    vectors = bp.load_policy(ROOT / "tests/fixtures/alpha-vectors-1.npz")
    return [
        table(
            "A table of four features, one of them text",
            learned_table(),
            lambda p, r: p.reconsider(
                blocked=r[0] < 5, road=ROADS[r[1] % 4], distance=r[2], moves=r[3]
            ),
            "f.blocked = r[0] < 5; f.road = roads[r[1] % 4]; f.distance = r[2]; f.moves = r[3];",
        ),
        table(
            "Tileworld's table", shipped("paper"), lambda p, r: p.reconsider(**cells(r)), on_grid
        ),
        table(
            "An age table",
            shipped("age-aware-dynamism20-cost4"),
            lambda p, r: p.reconsider(**cells(r), closest_age=r[6] * 50, intention_age=r[7] * 50),
            f"{on_grid} f.closest_age = r[6] * 50; f.intention_age = r[7] * 50;",
        ),
        Case(
            "A controller's step",
            shipped("monitor-noise0.2"),
            lambda p, r: p.step(r[0], r[1] * 9),
            "sum += step(r[0], r[1] * 9);",
            "sum += When.step(r[0], r[1] * 9);",
        ),
        Case(
            "15 alpha vectors over 2 states",
            vectors,
            lambda p, r: p.actions.index(p.action([r[0] / 19.0, 1 - r[0] / 19.0])),
            "sum += action_index({r[0] / 19.0, 1 - r[0] / 19.0});",
            "sum += When.actionIndex(new double[] {r[0] / 19.0, 1 - r[0] / 19.0});",
        ),
    ]


def in_python(case: Case, rows: list[list[int]]) -> tuple[float, int]:
    """The time, and the sum of the answers."""
    rounds, begun = 0, time.process_time()
    while not rounds or time.process_time() - begun < SECONDS:
        total, rounds = sum([case.python(case.policy, row) for row in rows]), rounds + 1
    return 1e9 * (time.process_time() - begun) / rounds / len(rows), total


def compiled(case: Case, rows: list[list[int]], compiler: str) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if compiler == "g++":
            suffix, main, source = ".hpp", "main.cpp", CPP.replace("LOOK_UP", case.cpp)
            build, start = ["-std=c++17", "-O2", "-o", "main"], [str(folder / "main")]
        else:
            suffix, main, source = ".java", "Main.java", JAVA.replace("LOOK_UP", case.java)
            build, start = ["When.java"], ["java", "-cp", ".", "Main"]
        bp.export(case.policy, folder / f"When{suffix}")
        (folder / main).write_text(source.replace("SECONDS", str(SECONDS)), encoding="utf-8")
        subprocess.run([compiler, *build, main], cwd=folder, check=True)
        given = " ".join(str(number) for row in rows for number in row)
        printed = subprocess.check_output(start, cwd=folder, input=given, text=True).split()
    return float(printed[0]), int(printed[1])


def main() -> None:
    rows = np.random.default_rng(0).integers(20, size=(4096, 8)).tolist()
    compilers = {
        name: each for name, each in (("C++", "g++"), ("Java", "javac")) if shutil.which(each)
    }
    print(f"| Nanoseconds a look-up | {' | '.join([*compilers, 'Python'])} |")
    print("|---" + "|--:" * (len(compilers) + 1) + "|")
    for case in cases():
        results = [
            *(compiled(case, rows, each) for each in compilers.values()),
            in_python(case, rows),
        ]
        times, totals = zip(*results, strict=True)
        if len(set(totals)) > 1:
            raise SystemExit(f"{case.name}: the answers differ, with sums of {totals}")
        print(f"| {case.name} | {' | '.join(f'{each:,.0f}' for each in times)} |", flush=True)


if __name__ == "__main__":
    main()
