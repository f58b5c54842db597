"""Layers of annotation beside fairseq's binarized data: making, storing and batching them."""
