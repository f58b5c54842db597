"""Choosing a checkpoint and a length penalty by their BLEU on the dev set."""
