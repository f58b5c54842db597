"""Pieces that several methods or backbones are built from."""
