"""PRISM, JANI and DRN files, which Storm builds into a model. It needs the extra `storm`."""
