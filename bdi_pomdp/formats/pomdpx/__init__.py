"""POMDPX, the XML format of factored POMDPs. docs/pomdpx.md says what is read."""
