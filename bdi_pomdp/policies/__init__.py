"""State spaces, tables, controllers and the policy file. Needs only numpy."""
