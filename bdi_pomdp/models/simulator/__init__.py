"""Estimate a model from a step function, and try its policy there."""
