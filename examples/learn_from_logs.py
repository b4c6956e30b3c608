"""Log a running agent with a little exploration, and learn a better rule from the log alone."""

import random

import bdi_pomdp as bp

dice = random.Random(0)

# An agent that plans again every tenth step. Failed steps leave its plan less and less useful.
with bp.Recorder("agent_log.csv", exploration=0.1, seed=0) as recorder:
    for _ in range(300):
        failures = steps = clock = 0
        while clock < 200:
            if recorder.choose({"failures": failures, "due": steps >= 10}, steps >= 10):
                failures, steps, clock = 0, 0, clock + 3
                recorder.add(duration=3)
            succeeded = dice.random() < 0.9 * 0.5**failures
            failures, steps, clock = min(failures + (not succeeded), 3), steps + 1, clock + 1
            recorder.add(reward=succeeded, duration=1)
        recorder.end_episode()

learned = bp.learn(logs="agent_log.csv", output="agent.npz")
print(learned)
print(bp.explain(learned))
