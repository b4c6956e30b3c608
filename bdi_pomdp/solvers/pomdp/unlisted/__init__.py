"""The search for factored models that have too many states to list."""
