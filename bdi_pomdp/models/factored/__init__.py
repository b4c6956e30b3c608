"""POMDPs whose states, actions and observations are made of variables."""
