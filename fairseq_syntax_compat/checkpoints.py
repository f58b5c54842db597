"""Workarounds for reading a checkpoint: the types that it may hold, and what to say of a file that is none."""

import argparse
import functools
import pickle
import re
import struct
import traceback
import zipfile
from pathlib import Path
from typing import Any

from fairseq_syntax_compat.plugin import input_error

READING_ERRORS = (
    RuntimeError,
    EOFError,
    LookupError,
    TypeError,
    UnicodeError,
    OSError,
    pickle.PickleError,
    struct.error,
)
FOR_TRANSFORMERS = "For a model of transformers, give --base-model hf:FOLDER."
ARCHIVE = "is an archive. Unpack it, and name the .pt file in it."
# What a file is, by how it starts.
KINDS = {
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar": ARCHIVE,
    rb'.{4}\0{4}\{ *"': f"holds weights as safetensors, and is no checkpoint of fairseq. {FOR_TRANSFORMERS}",
    rb"version https://git-lfs": "is only a pointer of Git LFS. Fetch the file with git lfs pull.",
    rb"\s*<(!DOCTYPE|!doctype|html|\?xml)": "is a web page, and no checkpoint. Download it again.",
    # It starts as torch's files do, is cut within that start, or is blank.
    rb"PK\x03\x04|\x80[\x02-\x05]|(P|PK|PK\x03|\x80|\0*)\Z": "is damaged. Copy it again.",
}


def allow_checkpoint_types(checkpoint_utils: Any) -> None:
    """torch 2.6 loads only listed types. Checkpoints hold argument namespaces and, with --eval-bleu, numpy values.

    Those of fairseq 0.9 and older also hold the log's meters.
    """
    import numpy as np
    import torch
    from fairseq.logging import meters

    dtypes = [type(np.dtype(code)) for code in "?bBhHiIlLqQefd"]
    rebuilders: list[Any] = [np.empty(0).__reduce__()[0], np.int64(0).__reduce__()[0]]
    types: list[Any] = [argparse.Namespace, np.ndarray, np.dtype, *rebuilders, *dtypes]
    types += [(rebuild, f"numpy.core.multiarray.{rebuild.__name__}") for rebuild in rebuilders]  # NumPy 1's names
    for meter in (meters.AverageMeter, meters.TimeMeter, meters.StopwatchMeter):
        types += [meter, (meter, f"fairseq.meters.{meter.__name__}")]
    torch.serialization.add_safe_globals(types)


def name_bad_checkpoints(checkpoint_utils: Any) -> None:
    """A cut or foreign file ends in a traceback from inside torch, which does not say which file it was."""
    read, restore = checkpoint_utils.load_checkpoint_to_cpu, checkpoint_utils.load_checkpoint

    @functools.wraps(read)
    def load_checkpoint_to_cpu(path: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return read(path, *args, **kwargs)
        except READING_ERRORS as error:
            if getattr(error, "filename", None):
                raise
            raise input_error(f"{path} {_fault_of(Path(path), error)}") from error

    @functools.wraps(restore)
    def load_checkpoint(*args: Any, **kwargs: Any) -> Any:
        try:
            return restore(*args, **kwargs)
        except ValueError as error:
            if str(error).startswith("--finetune-from-model"):  # a missing file, or flags that conflict
                raise input_error(str(error)) from None
            raise
        except AssertionError as error:
            if found := re.match(r"(Criterion|Optimizer) does not match.*\. (\w+) vs (\w+)", str(error)):
                raise input_error(
                    f"the checkpoint to resume was trained with the {found[1].lower()} {found[2]}, and this run has "
                    f"{found[3]}. Give the same one, or --reset-optimizer to keep the weights alone."
                ) from None
            raise

    checkpoint_utils.load_checkpoint_to_cpu, checkpoint_utils.load_checkpoint = load_checkpoint_to_cpu, load_checkpoint


def _fault_of(path: Path, error: Exception) -> str:
    if found := re.search(r"(?:Unsupported global:|unsupported) GLOBAL ([\w.]+)", str(error)):
        return f"holds an object of {found[1]}, which could run code, so it is not loaded. Save it without that object."
    if not any(frame.name == "load" for frame in traceback.extract_tb(error.__traceback__)):  # torch has read it
        return f"is a file of PyTorch, but no checkpoint that fairseq can read ({error!r}). {FOR_TRANSFORMERS}"
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if not any(name.endswith("data.pkl") for name in archive.namelist()):
                return (
                    f"holds arrays of NumPy, as Marian's do. {FOR_TRANSFORMERS}" if path.suffix == ".npz" else ARCHIVE
                )
    with path.open("rb") as file:
        start = file.read(512)
    kinds = (kind for pattern, kind in KINDS.items() if re.match(pattern, start, re.DOTALL))
    return next(kinds, "is no checkpoint. Name a .pt file that fairseq-train wrote.")
