"""CUDA graphs: work on tensors of fixed shapes is recorded once, and then launched in one call with no Python."""
