"""Each world's rules, strategies, abstraction and meta-level models."""
