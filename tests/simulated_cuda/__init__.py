"""The tests on a simulated GPU, which need a process of their own: `make test-cuda`.

A capture records the device's operations, and a replay runs those and none of the model's Python. Each Triton program
runs in Triton's interpreter against its reference, and is compiled for sm80 and sm90.

The simulation says nothing about the compiled programs, the kernels of cuDNN, cuBLAS and NCCL, streams, memory or
time.
"""
