"""The Triton programs of the operations one folder up, under the same file names. Importing one needs Triton.

Three rules hold for all. Programs share no output, so there are no atomics and no races. They compute in float32.
And only a model's widths are compiled in: they take whole buffers and an offset, since Triton compiles again for
a pointer of another alignment, and they list every number that varies from batch to batch in `do_not_specialize`.
"""
