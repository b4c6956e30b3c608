"""Four pursuers as a PettingZoo environment, for your own learner. Needs the extra `pettingzoo`."""

import bdi_pomdp as bp

environment = bp.as_pettingzoo("mice", steps=100)
environment.reset(seed=0)
for pursuer in environment.agent_iter():
    observation, reward, terminated, truncated, info = environment.last()
    if terminated or truncated:
        environment.step(None)
    else:
        # The first pursuer re-plans before every move, and the others when a plan has run out.
        environment.step(int(pursuer == "pursuer_0" or not info["features"]["has_plan"]))
print(environment.observation_space("pursuer_0"), info["measures"])
