"""Simulators from other packages, each with a planner, as worlds to learn in."""
