"""Fast forms of the operations that take a model's time, one to a file. `gpu/` has their Triton programs."""
