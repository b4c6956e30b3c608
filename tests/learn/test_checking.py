import math
import random

import pytest
from learn.small_worlds import Workshop

import bdi_pomdp as bp
from bdi_pomdp.trials import checking


def broken(**members):
    return type("Broken", (Workshop,), members)


def unseeded(self, seed):
    Workshop.reset(self, seed)
    self.dice = random.Random()


def forgetful(self, seed):
    wear = getattr(self, "resets", 0) % 3
    Workshop.reset(self, seed)
    self.resets, self.earned = wear + 1, wear


def featured(function):
    return broken(features=lambda self, beliefs, intention: function(self, beliefs[1]))


@pytest.mark.parametrize(
    ("world", "words"),
    [
        (broken(reset=unseeded), "seed 0 does not repeat: at decision"),
        (broken(reset=forgetful), "does not repeat: at decision 0, reward"),
        (broken(wait=None), "no method wait"),
        (broken(done=lambda self: False), "done as an attribute or a property"),
        (broken(done=True), "done right after reset"),
        (broken(done=False), "give the world a time limit"),
        (broken(reward=math.nan), "reward should be a finite number, not nan"),
        (broken(act=lambda self, action: None), "every act and wait must add"),
        (broken(wait=lambda self, duration: None), r"wait\(1\) did not add"),
        (broken(planner=lambda self: object()), "derive it from bdi_pomdp.Planner"),
        (broken(measures=lambda self: {"effectiveness": None}), "effectiveness should be"),
        (broken(look=lambda self: 1 / 0), r"test_checking.py, line \d+\): ZeroDivisionError"),
        (featured(lambda self, wear: [wear]), "should return a dict"),
        (featured(lambda self, wear: {"at": (1, 2)}), r"'at' is \(1, 2\)"),
        (featured(lambda self, wear: {"x": math.nan}), "'x' is nan"),
        (featured(lambda self, wear: {"x": wear or None}), "keep to one kind"),
        (featured(lambda self, wear: {f"x{wear}": 1}), "the same names every time"),
        (featured(lambda self, wear: {"baseline": 1}), "reserved"),
        (featured(lambda self, wear: {"clock": self.time}), "must not read the world's state"),
    ],
)
def test_each_fault_is_named(world, words, monkeypatch):
    monkeypatch.setattr(checking, "MAX_DECISIONS", 1_000)
    with pytest.raises(bp.InputError, match=words) as caught:
        bp.check_world(world)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("world", [Workshop, Workshop(), "tileworld"])
def test_sound_worlds_pass(world):
    assert bp.check_world(world) is None
