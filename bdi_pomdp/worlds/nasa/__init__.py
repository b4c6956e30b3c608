"""The NASA Tileworld: winds, a queue of commands, and failures that nothing reports."""
