"""The tests on a simulated GPU, which need a process of their own: `make test-cuda`."""
