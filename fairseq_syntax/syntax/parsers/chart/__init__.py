"""Turns span and label scores into 1-best trees, and into packed forests with exact posteriors."""
