"""The metrics, and whether a difference between two systems is more than noise."""
