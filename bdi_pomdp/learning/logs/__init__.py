"""Learning from an agent's recorded decisions."""
