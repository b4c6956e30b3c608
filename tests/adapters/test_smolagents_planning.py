import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from smolagents import AgentError, ChatMessage, CodeAgent, LogLevel, Model, ToolCallingAgent

import bdi_pomdp as bp
from bdi_pomdp.interop.smolagents import plan_when


class Script(Model):
    """Each letter is a step: an error, a final answer or a crash. `seen` adds P for each plan."""

    def __init__(self, letters, code):
        super().__init__()
        self.letters, self.code, self.seen = iter(letters), code, ""

    def generate(self, messages, stop_sequences=None, **options):
        letter = "P" if "<end_plan>" in (stop_sequences or ()) else next(self.letters)
        self.seen += letter
        if letter == "!":
            raise OSError("no model")
        name = "final_answer" if letter == "f" else "missing"
        call = json.dumps({"name": name, "arguments": {"answer": 1}})
        return ChatMessage("assistant", f"<code>{name}(1)</code>" if self.code else call)


def scripted(letters, kind=ToolCallingAgent, **arguments):
    return kind([], Script(letters, kind is CodeAgent), verbosity_level=LogLevel.OFF, **arguments)


def features(step):
    return {"step": step.step_number}


@pytest.mark.parametrize("kind", [ToolCallingAgent, CodeAgent])
def test_an_interval_plans_as_smolagents_does_run_after_run(kind, logging):
    trigger, rows = logging(interval=2)
    ours, theirs = scripted("eeefeef", kind), scripted("eeefeef", kind, planning_interval=2)
    rewards = {"reward": lambda step: 5 * step.is_final_answer, "planning_reward": lambda _: -1}
    plan_when(ours, trigger, features, **rewards)
    for agent in (ours, theirs):
        agent.run("First")
        list(agent.run("Second", stream=True, reset=False))
    assert ours.model.seen == theirs.model.seen == "PeePefPeePf"
    logged = rows()[["episode", "step", "moves", "reward"]].to_numpy().tolist()
    assert logged == [[0, 1, 1, 0], [0, 2, 2, -1], [0, 3, 1, 5], [1, 1, 1, 0], [1, 2, 2, 4]]


def test_only_steps_that_happen_are_logged_however_a_run_ends(logging):
    trigger, rows = logging(interval=9)
    agent = scripted("eeef" + "e!" + "ee" + "ef")
    plan_when(agent, trigger, features, reward=lambda step: -len(str(step.error)[:1]))
    agent.run("Runs out of steps", max_steps=3)
    with pytest.raises(AgentError, match="no model"):
        agent.run("Crashes")
    with pytest.raises(AgentError, match="interrupted"):
        for step in agent.run("Is interrupted", stream=True):
            if getattr(step, "step_number", 0) == 2:
                agent.interrupt()
    agent.run("Ends")
    logged = rows()[["episode", "moves", "reward"]].to_numpy().tolist()
    assert logged == [[0, 1, -1], [0, 2, -2], [1, 1, 0], [2, 1, -1], [3, 1, -1]]


def test_a_policy_is_swapped_in_and_the_agent_can_still_be_saved(when_stale):
    agent = scripted("eeeef", planning_interval=3)
    plan_when(agent, bp.Trigger(interval=1), features)
    plan_when(agent, bp.Trigger(when_stale), lambda step: {"stale": step.step_number == 3})
    agent.run("Task")
    assert agent.model.seen == "PeeePef"
    assert json.dumps(agent.planning_interval) == "3"


def test_agents_on_threads_share_a_log(logging):
    trigger, rows = logging(interval=3)
    agents = [scripted("e" * steps + "f") for steps in (4, 5, 6)]
    for agent in agents:
        plan_when(agent, trigger, features)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda agent: agent.run("Task"), agents))
    moves = sorted(list(each) for _, each in rows().groupby("episode").moves)
    assert moves == [[1, 2, 3, 1, 2, 3][:steps] for steps in (4, 5, 6)]
