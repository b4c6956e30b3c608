"""Textbook solutions in plain scipy, for `check_solution`. They share no code with the solvers."""
