"""POMDP solvers, and the compilation of their answers to finite-state controllers."""
