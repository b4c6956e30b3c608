"""Sweeps, their store, solver comparisons and the paper's claims."""
