"""Paired trials and their statistics."""
