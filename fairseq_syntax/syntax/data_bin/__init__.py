"""Layers of syntax beside fairseq's binarized text: making, storing and reading them."""
