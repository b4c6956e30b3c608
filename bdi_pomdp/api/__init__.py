"""The public verbs. They turn names into objects and join the parts below."""
