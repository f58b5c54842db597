"""`hf:NAME_OR_FOLDER`: finding such a model's files, and loading them without running any code of theirs."""

import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra

PREFIX = "hf:"
SMALL_FILES = ("*.json", "*.model", "*.spm", "merges.txt")  # the settings and the tokenizer
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # the first kind that there is


def is_pretrained(name: object) -> bool:
    return str(name).startswith(PREFIX)


def _own_folder(name: Path) -> Path | None:
    given = str(name).removeprefix(PREFIX)
    if not given:
        raise InputError(f"{PREFIX} names no model. Give its name or its folder after the colon.")
    folder = Path(given).expanduser()
    if not folder.is_dir() and (folder.exists() or given.startswith(("/", "./", "../", "~"))):
        raise InputError(f"{name} is no folder. Name the folder that holds the model's config.json.")
    return folder if folder.is_dir() else None


def from_anywhere(name: Path) -> Path:
    """Return a name that means the same model in any working directory."""
    return Path(f"{PREFIX}{folder.resolve()}") if (folder := _own_folder(name)) else name


def _folder_with(name: Path, patterns: tuple[str, ...]) -> Path:
    return _own_folder(name) or _download(str(name), patterns)


@cache
def _download(name: str, patterns: tuple[str, ...]) -> Path:
    """The hub's cache serves a machine without a network."""
    hub = import_extra("huggingface_hub", "pretrained")
    for noisy in ("httpx", "httpx2"):  # they log every request
        logging.getLogger(noisy).setLevel(logging.WARNING)
    with _naming_faults(Path(name)):
        return Path(hub.snapshot_download(name.removeprefix(PREFIX), allow_patterns=list(patterns)))


def weight_files(name: Path) -> list[Path]:
    for pattern in WEIGHTS:
        if files := sorted(_folder_with(name, (*SMALL_FILES, pattern)).glob(pattern)):
            return files
    raise InputError(f"{name} has no weights for PyTorch, as {' or '.join(WEIGHTS)}. Check that it is whole.")


def model_files(name: Path) -> list[Path]:
    """List all files that make the model what it is."""
    weights = weight_files(name)
    return sorted(file for pattern in SMALL_FILES for file in weights[0].parent.glob(pattern)) + weights


def plain_config(name: Path) -> dict[str, Any]:
    """Return the model's config.json as it stands, which `transformers` has neither checked nor changed."""
    if not (config := _folder_with(name, SMALL_FILES) / "config.json").is_file():
        raise InputError(f"{name} has no config.json, so it is no model of transformers. Check the name.")
    with _naming_faults(name):
        return dict(json.loads(config.read_bytes()))


def load_config(name: Path) -> Any:
    return _load("AutoConfig", name, _folder_with(name, SMALL_FILES))


def load_tokenizer(name: Path) -> Any:
    return _load("AutoTokenizer", name, _folder_with(name, SMALL_FILES))


def load_model(name: Path) -> Any:
    folder = weight_files(name)[0].parent
    model, found = _load(
        "AutoModelForSeq2SeqLM", name, folder, dtype="float32", weights_only=True, output_loading_info=True
    )
    if lacking := sorted(
        key for key in found["missing_keys"] if "final_logits_bias" not in key
    ):  # they would be random
        raise InputError(f"{name} lacks {len(lacking)} of its weights, such as {lacking[0]}. Name a whole model.")
    return model.eval()


def _load(auto_class: str, name: Path, folder: Path, **options: Any) -> Any:
    loader = getattr(import_extra("transformers", "pretrained"), auto_class)
    with _naming_faults(name):
        return loader.from_pretrained(folder, trust_remote_code=False, **options)


@contextmanager
def _naming_faults(name: Path) -> Iterator[None]:
    try:
        yield
    except pickle.UnpicklingError:
        raise InputError(f"{name} is not loaded, since its weights hold objects that could run code.") from None
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).strip().splitlines()[:3])
        raise InputError(f"{name} could not be loaded: {' '.join(cause.split())}") from None
