"""Turning raw text into a translator's tokens and back, for `preprocess` and for exported models."""
