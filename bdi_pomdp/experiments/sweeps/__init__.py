"""Agents compared in paired trials over a world's settings: the plan, the store and the report."""
