"""The command line: parse arguments, call `api`, print. Only it exits or draws progress bars."""
