"""MDP and POMDP algorithms."""
