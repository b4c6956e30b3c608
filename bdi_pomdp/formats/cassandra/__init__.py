"""Cassandra's .pomdp and .mdp model files."""
