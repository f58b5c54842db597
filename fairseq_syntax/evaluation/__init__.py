"""Whether syntax helped: scores, the significance of their differences, and the report."""
