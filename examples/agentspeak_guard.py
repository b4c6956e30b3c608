"""Guard an AgentSpeak plan with a learned table. Needs the extra `agentspeak`."""

import agentspeak
import agentspeak.runtime
import agentspeak.stdlib

import bdi_pomdp as bp

PROGRAM = """
!step(10, 3).
!step(6, 5).

+!step(Goal, Other)
    : .reconsider([has_plan(true), goal_distance(Goal), goal_age(200),
                   other_distance(Other), other_age(10)])
    <- .print("goal at", Goal, "and a new hole at", Other, "so plan again").
+!step(Goal, Other) <- .print("goal at", Goal, "and a new hole at", Other, "so carry on").
"""

policy = bp.learn("tileworld", dynamism=20, planning_cost=2, decisions=200_000).policy
actions = agentspeak.Actions(agentspeak.stdlib.actions)
bp.add_reconsider(actions, policy)

environment = agentspeak.runtime.Environment()
environment.build_agent(agentspeak.StringSource("robot.asl", PROGRAM), actions)
environment.run()
