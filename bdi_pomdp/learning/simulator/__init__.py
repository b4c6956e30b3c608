"""Learning by running a world."""
