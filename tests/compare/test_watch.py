import html
import itertools
import json
import os
import re
import shutil
import subprocess

import pytest
from agents.team_worlds import Mine

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.reports.scene import trace
from bdi_pomdp.trials import watching
from bdi_pomdp.trials.replay import record
from bdi_pomdp.trials.running import trial_seeds
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.registry import build_world

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "</script><script>document.title='ran'</script>"


def watch(agents, page, world="tileworld", begin=0, end=float("inf"), **settings):
    built = build_world(world, settings)
    return watching.watch(built, agents, page, seed=0, trial=0, begin=begin, end=end)


class Errands:
    """A world with no scene, whose clock is not whole and whose goal is hostile text."""

    def __init__(self, length=30.0):
        self.length = length

    def reset(self, seed):
        self.time = self.reward = 0

    @property
    def done(self):
        return self.time >= self.length

    def look(self):
        return self.time

    def act(self, action):
        self.time += 0.75
        self.reward += action == "pay"

    def wait(self, duration):
        self.time += duration

    def planner(self):
        return Shopper()


class Shopper(bp.Planner):
    planning_cost = 0.5

    def options(self, beliefs, intention):
        return [HOSTILE]

    def plan(self, beliefs, goal):
        return ["walk", "queue", "pay"]


class Drawn(Errands):
    role = "agent"

    def scene(self):
        return self

    def backdrop(self):
        return [("road", [(0, 0), (self.length, 0)])]

    def frame(self, beliefs, intention):
        return [(self.role, [(self.time, 0)], "me")]


def film(agent, seed=3, **settings):
    world = bp.Tileworld(**settings)
    return record(world, strategy_for(agent, world), seed, begin=0, end=1e9, size=10**9)


def points(replay, frame, role):
    shown = set()
    for earlier in replay.frames[: replay.frames.index(frame) + 1]:
        shown ^= set(earlier.toggled)
    shapes = [replay.parts[place] for place in shown]
    flat = [number for shape in shapes if shape[0] == role for number in shape[2:]]
    return list(zip(flat[::2], flat[1::2], strict=True))


def data_of(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text("utf-8"))[1])


@pytest.mark.parametrize("agent", ["bold", "cautious", "every:3", "dds"])
@pytest.mark.parametrize(
    "settings",
    [
        {"planning_cost": 4},
        {"planning_cost": 0, "noise": 0.2, "determinism": 0.8, "sensing_cost": 2},
    ],
)
def test_recording_does_not_change_the_trial(agent, settings):
    world = bp.Tileworld(ticks=4000, **settings)
    expected = bp.Agent(world, strategy_for(agent, world), seed=3).run()
    replay = film(agent, ticks=4000, **settings)
    assert replay.measures == pytest.approx(expected, abs=0, nan_ok=True)
    assert len(replay.deliberations) == expected["deliberations"]
    assert replay.frames[-1].reward == world.reward


def test_agents_see_each_hole_appear_at_the_same_time_even_while_deliberating():
    def births(replay):
        holes = [set(points(replay, frame, "target")) for frame in replay.frames]
        return [now - before for before, now in itertools.pairwise(holes)]

    bold, cautious = (
        film(agent, grid=200, ticks=6000, planning_cost=4) for agent in ("bold", "cautious")
    )
    assert [frame.time for frame in cautious.frames] == list(range(301))
    assert births(bold) == births(cautious)
    assert sum(map(len, births(bold))) > 30


def test_the_plan_leads_from_the_agent_to_the_goal():
    replay = film("every:2", ticks=3000)
    planned = [frame for frame in replay.frames if points(replay, frame, "plan")]
    assert len(planned) > 100
    for frame in planned:
        first, *_, last = points(replay, frame, "plan")
        assert [first, last] == points(replay, frame, "agent") + points(replay, frame, "goal")
        assert replay.parts[frame.goal] == str(last)


def test_deliberations_say_what_came_of_them():
    assert {each.result for each in film("bold").deliberations} == {"new"}
    made = film("cautious").deliberations
    assert {each.result for each in made} == {"new", "kept", "switched"}
    for before, now in itertools.pairwise(made):
        assert now.result == "new" or (now.result == "kept") == (now.goal == before.goal)


def test_trace_keeps_only_corners():
    assert trace((1, 1), [(1, 0), (1, 0), (1, 1), (1, 1)]) == [(1, 1), (3, 1), (5, 3)]


def test_the_command_replays_the_numbered_trial(cli, tmp_path):
    done = cli(
        "watch", "--agents", "bold, dds", "--seed", 2, "--trial", 7, "--ticks", 3000, "--json"
    )
    world = bp.Tileworld(ticks=3000)
    expected = bp.Agent(world, strategy_for("dds", world), seed=trial_seeds(2, 7, 8)[0]).run()
    assert done.json["agents"]["dds"] == expected
    page = (tmp_path / "replay.html").read_text("utf-8")
    assert not re.search(r"https?:|src=", page)


def test_a_long_trial_fills_the_page_and_says_how_to_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "MAX_BYTES", 50_000)
    page = tmp_path / "long.html"
    with pytest.warns(Note, match=r"full at time \d+; give begin=\d+ "):
        replays = watch(["cautious", "bold"], page, ticks=10**9)
    (end,) = {replay.end for replay in replays.values()}
    assert page.stat().st_size < 80_000
    watch(["cautious", "bold"], page, ticks=10**9, begin=end, end=end + 20)
    for agent in data_of(page)["agents"]:
        assert end - 2 <= agent["frames"][0][0] <= end < end + 20 <= agent["frames"][-1][0]


def test_a_world_without_a_scene_gets_a_timeline(tmp_path):
    watch(["bold", "cautious"], page := tmp_path / "own.html", world=Errands)
    bold = data_of(page)["agents"][0]
    assert [row[:3] for row in bold["deliberations"][:2]] == [[0, 0.5, "new"], [2.75, 0.5, "new"]]
    assert {HOSTILE, "3 actions: walk, queue, pay"} <= set(bold["parts"])
    assert HOSTILE not in page.read_text("utf-8")


def test_a_scene_may_be_plain_tuples_and_its_faults_are_named(tmp_path, monkeypatch):
    watch(["bold"], page := tmp_path / "own.html", world=Drawn)
    assert data_of(page)["backdrop"] == [["road", "", 0, 0, 30, 0]]
    monkeypatch.setattr(Drawn, "role", "agnet")
    with pytest.raises(bp.InputError, match=r"trial 0 of seed 0 .* did you mean 'agent'"):
        watch(["bold"], page, world=Drawn)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--agents", "bold,cautios"], "did you mean 'cautious'"),
        (["--agents", "bold,bold"], "given twice"),
        (["--agents", ","], "1 to 16 agents, not 0"),
        (["--determinism", "40"], "did you mean 0.4"),
        (["--dynamism", "10,20"], "whole number"),
        (["--trial", "-1"], "trial should be from 0"),
        (["--begin", "9", "--end", "3"], "before end"),
        (["--agents", "bold", "--begin", "900"], "over at time 7"),
        (["-o", "policy.npz"], "end policy.npz in .html"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(cli, tmp_path, arguments, message):
    done = cli("watch", *arguments)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert not list(tmp_path.iterdir())


DRIVER = """<script>
const seen = [];
const note = () => seen.push(["#clock", "#play", ".intention", ".reward"].map(
  (part) => document.querySelector(part).textContent));
const press = (key) =>
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
let next;
window.requestAnimationFrame = (callback) => ((next = callback), 1);
document.getElementById("play").click(); next(0); next(400); note();
press(" "); note();
slider.value = 12; slider.dispatchEvent(new Event("input")); note();
press("n"); note();
press("End"); note();
document.body.dataset.seen = JSON.stringify([document.title, seen]);
</script>"""


TEAM_DRIVER = """<script>
const text = (part) => document.querySelector(part).textContent;
const seen = [];
const note = () => seen.push([text(".doing"), text("dd.deliberations"), text(".log li")]);
seek(5); note();
document.querySelectorAll(".members tbody tr")[1].click(); note();
document.body.dataset.seen = JSON.stringify(seen);
</script>"""


def driven(page, driver):
    """What a script that is added to the page has seen in a browser."""
    page.write_text(page.read_text("utf-8") + driver, "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"--user-data-dir={page.parent / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r'data-seen="(.*?)"', shown)[1]))


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_a_team_s_page_follows_all_or_one(tmp_path):
    watch(["bold"], page := tmp_path / "team.html", world=Mine)
    team, drill = driven(page, TEAM_DRIVER)
    assert team[:2] == ["1 of 2 deliberating", "2"]
    assert team[2].startswith("0: drill 1 chose")
    assert drill[:2] == ["deliberating", "1"]


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_page_plays_in_a_browser(tmp_path):
    watch(["bold", "cautious"], page := tmp_path / "own.html", world=Drawn)
    title, seen = driven(page, DRIVER)
    assert title == "Replay: bold, cautious"
    assert [(clock.split()[1], button, reward) for clock, button, _, reward in seen] == [
        ("2", "Pause", "0"),
        ("2", "Play", "0"),
        ("12", "Play", "4"),
        ("12.5", "Play", "4"),
        ("30.25", "Play", "11"),
    ]
    assert seen[0][2] == HOSTILE
