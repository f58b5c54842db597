"""Training in CUDA graphs: one for the passes over each shape of batch, and one for clipping and Adam."""
