"""Matching a line's tokens with the words of its parser or its annotation."""
