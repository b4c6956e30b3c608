"""A policy for use elsewhere: as JSON, and as source code from a template for each language."""
