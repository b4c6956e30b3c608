"""A policy for use elsewhere: its JSON form, and a template over that form for each language."""
