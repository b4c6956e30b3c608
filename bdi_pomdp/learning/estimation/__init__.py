"""From experience to a table: what both routes share."""
