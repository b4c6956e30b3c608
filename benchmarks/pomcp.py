"""Our policies beside pomdp-py's POMCP, on three of its own problems and in its own environments.

    PYTHONHASHSEED=0 python benchmarks/pomcp.py [--problems tag] [--trials N] [--simulations N]

Both start from the same belief. Trial by trial they share the true start and the environment's
random numbers. The hash seed fixes the order of pomdp-py's sets of actions.
"""

import argparse
import contextlib
import functools
import io
import itertools
import os
import random
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pomdp_py
from pomdp_py.problems.load_unload import load_unload
from pomdp_py.problems.rocksample import rocksample_problem as rocksample
from pomdp_py.problems.tag.agent.agent import GridMap, TagAgent, TagState
from pomdp_py.problems.tag.example_worlds import world1

import bdi_pomdp as bp
from bdi_pomdp.interop.pomdp_py import from_agent, to_planner
from bdi_pomdp.trials.statistics import estimate, paired_difference

DISCOUNT, STEPS, PARTICLES, SOLVE_SECONDS = 0.95, 60, 200, 10


class Problem(NamedTuple):
    starts: list[pomdp_py.State]
    make_agent: Callable[[pomdp_py.Particles], pomdp_py.Agent]
    terminal: Callable[[pomdp_py.State], bool] | None
    trials: int
    simulations: int
    depth: int
    exploration: float

    def agent(self) -> pomdp_py.Agent:
        return self.make_agent(pomdp_py.Particles(self.starts * (PARTICLES // len(self.starts))))


def make_rocksample() -> Problem:
    """4 by 4 with 3 rocks. POMCP gets a tenth of its demo's simulations, to keep the run short."""
    rocks = {(1, 0): 0, (2, 3): 1, (3, 1): 2}
    kinds = itertools.product(["good", "bad"], repeat=len(rocks))
    starts = [rocksample.State((0, 2), each) for each in kinds]

    def agent(belief):
        return rocksample.RockSampleProblem(4, len(rocks), starts[0], rocks, belief).agent

    return Problem(starts, agent, lambda state: state.terminal, 24, 1000, 20, 10)


def make_tag() -> Problem:
    """Its map of 12 cells, with its demo's depth and exploration."""
    grid = GridMap.from_str(world1[0])
    # Neither changes what is sampled, and together they afford POMCP more simulations.
    grid.valid_motions = _remembered(grid.valid_motions)
    TagState.__deepcopy__ = lambda s, _: TagState(
        s.robot_position, s.target_position, s.target_found
    )
    starts = [TagState((0, 2), cell, False) for cell in sorted(grid.free_cells())]
    agent = functools.partial(TagAgent, grid_map=grid)
    return Problem(starts, agent, lambda state: state.target_found, 24, 1000, 15, 20)


def make_load_unload() -> Problem:
    """As it comes, with its demo's settings and its demo's distribution of starts."""
    last = load_unload.LOAD_LOCATION
    starts = [
        load_unload.LUState(x, x == last or (loaded and x > 0))
        for x in range(last + 1)
        for loaded in (False, True)
    ]

    def agent(belief):
        return load_unload.LoadUnloadProblem(starts[0], belief).agent

    return Problem(starts, agent, None, 12, 100, 100, 110)


PROBLEMS = {"rocksample": make_rocksample, "tag": make_tag, "load_unload": make_load_unload}


def _remembered(valid_motions):
    cached = functools.cache(valid_motions)
    return lambda position, all_motions=None: cached(position)


def allow_sampling_from_sets():
    """pomdp-py's tag calls `random.sample` on sets, which Python refuses from 3.11 on."""
    sample = random.sample
    random.sample = lambda items, k: sample(
        sorted(items, key=str) if isinstance(items, set) else items, k
    )


def episode(problem, model, make_planner, trial):
    """The discounted return, and how often POMCP ran out of particles."""
    agent = problem.agent()
    planner, belief = make_planner(agent), model.start
    state = random.Random(f"start {trial}").choice(problem.starts)
    environment = pomdp_py.Environment(state, agent.transition_model, agent.reward_model)
    total, rescues = 0.0, 0
    for step in range(STEPS):
        random.seed(f"planner {trial} {step}")
        action = planner.plan(agent)
        random.seed(f"environment {trial} {step}")
        total += DISCOUNT**step * environment.state_transition(action, execute=True)
        if problem.terminal and problem.terminal(environment.state):
            break
        seen = environment.provide_observation(agent.observation_model, action)
        belief = model.update(belief, action, seen)
        agent.update_history(action, seen)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                planner.update(agent, action, seen)
        except ValueError:
            if not isinstance(planner, pomdp_py.POMCP):
                raise
            # Rather than lose the trial, POMCP is given particles from the exact belief.
            rescues += 1
            agent.set_belief(
                pomdp_py.Particles(random.choices(model.objects[0], belief, k=PARTICLES))
            )
            agent.tree = None
    return total, rescues


def shown(mean):
    return f"{mean.mean:.2f} ± {mean.margin():.2f}"


def compare(name, problem):
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=bp.Note):
        model = from_agent(problem.agent(), DISCOUNT, terminal=problem.terminal)
    sampled = time.process_time()
    solution = bp.solve(model, time_limit=SOLVE_SECONDS, threads=1)
    print(f"{name}: {model}\n  bounds {solution.lower:.3f} to {solution.upper:.3f}")
    solving = time.process_time() - sampled
    print(f"  CPU seconds: {sampled - began:.1f} to sample, {solving:.1f} to solve")
    print(f"  {model.evaluate_in_simulator(solution, trials=2000)}", flush=True)

    def pomcp(agent):
        return pomdp_py.POMCP(
            max_depth=problem.depth,
            num_sims=problem.simulations,
            planning_time=-1,
            discount_factor=DISCOUNT,
            exploration_const=problem.exploration,
            rollout_policy=agent.policy_model,
        )

    returns = []
    for who, planner in (("ours", lambda agent: to_planner(model, solution)), ("POMCP", pomcp)):
        began = time.process_time()
        totals, rescues = np.transpose(
            [episode(problem, model, planner, trial) for trial in range(problem.trials)]
        )
        returns.append(totals)
        print(
            f"  {who}: {shown(estimate(totals))} in {problem.trials} trials, "
            f"{time.process_time() - began:.0f} CPU seconds, {rescues.sum():.0f} rescues"
        )
    print(f"  ours less POMCP's, paired: {shown(paired_difference(*returns))}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--trials", type=int)
    parser.add_argument("--simulations", type=int, help="POMCP's, for each step")
    options = vars(parser.parse_args())
    names = options.pop("problems")
    os.environ["BDI_POMDP_KERNELS"] = "compiled"
    allow_sampling_from_sets()
    for name in names:
        given = {setting: value for setting, value in options.items() if value is not None}
        compare(name, PROBLEMS[name]()._replace(**given))


if __name__ == "__main__":
    main()
