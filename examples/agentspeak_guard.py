"""Guard an AgentSpeak plan with a learned table. Needs the extra `agentspeak`."""

import agentspeak
import agentspeak.runtime
import agentspeak.stdlib

import bdi_pomdp as bp

PROGRAM = """
!step(12, 2).
!step(3, 15).

+!step(Goal, Other)
    : .reconsider([has_plan(true), goal_distance(Goal), goal_age(100),
                   other_distance(Other), other_age(100)])
    <- .print("goal at", Goal, "and another at", Other, ": plan again").
+!step(Goal, Other) <- .print("goal at", Goal, "and another at", Other, ": carry on").
"""

policy = bp.learn("tileworld", dynamism=20, planning_cost=2, decisions=5_000_000).policy
actions = agentspeak.Actions(agentspeak.stdlib.actions)
bp.add_reconsider(actions, policy)

environment = agentspeak.runtime.Environment()
environment.build_agent(agentspeak.StringSource("robot.asl", PROGRAM), actions)
environment.run()
