"""A generated task that shows whether a model learns to read long sources."""
