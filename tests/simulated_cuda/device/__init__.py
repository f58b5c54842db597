"""A CUDA device for machines without one: tensors that say they are on it, and hold their values on the CPU.

So torch takes CUDA's branches, autocast rules and derivative formulas. Importing this package registers the device
for the rest of the process, which must not have imported torch yet. Hence the command
`pytest -p simulated_cuda.device tests/simulated_cuda`.
"""

import ctypes
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

assert "torch" not in sys.modules, "the simulated device must be registered before torch is imported"
os.environ.setdefault("TRITON_INTERPRET", "1")

TORCH = Path(importlib.util.find_spec("torch").origin).parent
if list(TORCH.glob("lib/*torch_cuda*")):
    sys.exit("error: the simulated device needs torch's CPU build. With a CUDA build, run `make gpu-check`.")
with tempfile.TemporaryDirectory() as folder:
    library = Path(folder, "register.so")
    command = ["c++", "-std=c++20", "-shared", "-fPIC", Path(__file__).with_name("register.cpp"), "-o", library]
    against_torch = [f"-I{TORCH}/include", f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib", "-lc10", "-ltorch_cpu"]
    subprocess.run(command + against_torch, check=True)
    ctypes.CDLL(str(library))
