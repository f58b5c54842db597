"""Exported models: one folder that translates raw text, without the data-bin."""
