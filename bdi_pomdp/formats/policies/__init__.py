"""Other solvers' policy files."""
