"""A generated task that shows whether a model learns to read long sources.

A generated sentence of up to 40 words hides ten words among fillers, and its translation lists them in order. A model
passes once it gets half of the words of the longest sentences right, where a guess gets a tenth. The check is coarse,
since the learning rate decides much.
"""
