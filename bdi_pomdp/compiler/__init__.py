"""A model, a simulator or logs in; a policy out. It knows no particular world."""
