"""POMDPX, the XML format of factored POMDPs. docs/reference/pomdpx.md says what is read."""
