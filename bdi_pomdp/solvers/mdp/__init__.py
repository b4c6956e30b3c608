"""Solvers for MDPs, one objective a module."""
