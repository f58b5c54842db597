"""Exporting a Transformer that reads no syntax for another library to run."""
