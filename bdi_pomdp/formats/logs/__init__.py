"""An agent's logged decisions, as CSV, JSON Lines or a DataFrame."""
