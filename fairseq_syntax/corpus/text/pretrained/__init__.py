"""The tokens and language tags of a pretrained model."""
