"""The whole pipeline on generated data, in a few minutes."""
