"""Solver comparisons after Howe and Dahlman (2002): isolated runs, checked answers, statistics."""
