"""The city at the level of the vehicle, after Choi, Morgan, Park and Langley (2007)."""
