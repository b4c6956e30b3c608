"""A world's meta-level model in, a policy out. It knows no particular world."""
