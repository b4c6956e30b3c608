"""Validated MDPs and POMDPs, and the Bellman operator that solvers see."""
