"""Small helpers for torch that the parsers and the translation models share."""
