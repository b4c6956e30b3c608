"""Point-based solvers, which search the beliefs that the start can lead to."""
