"""Learn when to deliberate, from a simulator or from logs. It knows no particular world."""
