"""Exact value iteration, which holds at every belief."""
