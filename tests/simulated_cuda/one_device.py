"""One process of `fairseq-train` on the simulated device, which does not survive a fork. It prints its counts."""

import simulated_cuda.device  # noqa: F401

# isort: split
import json

from fairseq_cli.train import cli_main

from simulated_cuda.device.machine import simulated_gpu
from simulated_cuda.device.tensors import OPERATIONS

if __name__ == "__main__":
    with simulated_gpu():
        cli_main()
    print(json.dumps(OPERATIONS))
