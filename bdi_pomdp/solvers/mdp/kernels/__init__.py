"""The compiled inner loops of the MDP solvers. Indexing here is unchecked."""
