"""Figures, reports and replays, made from stored rows and policies."""
