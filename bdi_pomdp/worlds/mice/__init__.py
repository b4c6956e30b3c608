"""MICE, a kit for grids that hold only agents. docs/reference/worlds/mice.md has its rules."""

from bdi_pomdp.worlds.mice.kinds import Command, Kind
from bdi_pomdp.worlds.mice.scenario import Goal, Scenario

__all__ = ["Command", "Goal", "Kind", "Scenario"]
