"""Which dictionaries a base model was trained with. With others, its embeddings mean other words."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.data import Dictionary, data_utils
from fairseq.tasks.translation import TranslationTask

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.architectures.provenance import fingerprint_dictionaries, recorded_fingerprint
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary

logger = logging.getLogger(__name__)

FIX = "Prepare the data-bin with the base model's dictionaries as --srcdict and --tgtdict."
# An experiment names a data-bin after a key of its inputs, so the name proves its content wherever it lies.
KEYED_DATA_BIN = re.compile(r"bin@[0-9a-f]{12}.*")


def check_base_dictionaries(checkpoint: dict[str, Any], task: TranslationTask, path: Path) -> None:
    """Refuse the task's dictionaries if the base has other ones, as far as that can be known."""
    dictionaries = [task.source_dictionary, task.target_dictionary]
    if fingerprint := recorded_fingerprint(checkpoint):
        if fingerprint != fingerprint_dictionaries(dictionaries):
            raise InputError(f"{path} was trained with other dictionaries than this data-bin's. {FIX}")
        return
    for side, size, ours in zip(("source", "target"), _sizes(checkpoint), dictionaries, strict=True):
        if size != len(ours):
            raise InputError(f"{path} has {size} {side} tokens, but this data-bin's dictionary has {len(ours)}. {FIX}")
    files = find_dictionaries(checkpoint, (task.cfg.source_lang, task.cfg.target_lang), path)
    if not files:
        logger.warning(
            "%s has no dictionaries that are surely its own, so only their sizes were compared. "
            "For a full check, put them beside it.",
            path,
        )
    for file, theirs, ours in zip(files, _load(files), dictionaries, strict=False):
        if theirs.symbols != ours.symbols:
            raise InputError(f"{path} was trained with {file}, and this data-bin has another dictionary. {FIX}")


def find_dictionaries(checkpoint: dict[str, Any], our_languages: tuple[str, str], path: Path) -> list[Path]:
    """Return the source's and the target's file for the checkpoint at `path`, or nothing if none is surely its own.

    The path that a checkpoint records proves nothing, since another data-bin may lie there today.
    """
    beside = [path.parent, path.resolve().parent]
    fingerprint = recorded_fingerprint(checkpoint)
    if fingerprint is None:
        trusted = _candidates([*beside, *_trusted_data_bins(checkpoint, path)], checkpoint, our_languages)
        fitting = (found for _, found in trusted if [len(side) for side in found] == _sizes(checkpoint))
        if (dictionaries := next(fitting, None)) is None:
            return []
        fingerprint = fingerprint_dictionaries(dictionaries)
    # A data-bin with these very dictionaries comes first, because it also says how its text was tokenized.
    candidates = _candidates([*_possible_data_bins(checkpoint, path), *beside], checkpoint, our_languages)
    return next((files for files, found in candidates if fingerprint_dictionaries(found) == fingerprint), [])


def _recorded_data_bin(checkpoint: dict[str, Any]) -> Path:
    return Path(utils.split_paths(getattr(checkpoint["cfg"].task, "data", None) or "")[0])


def _possible_data_bins(checkpoint: dict[str, Any], path: Path) -> list[Path]:
    """List where the data-bin would be if it was moved along with the checkpoint, and then where it was."""
    recorded = _recorded_data_bin(checkpoint)
    parts = recorded.relative_to(recorded.anchor).parts
    endings = [Path(*parts[start:]) for start in range(len(parts))]
    return [*(folder / ending for folder in path.resolve().parents for ending in endings), recorded]


def _trusted_data_bins(checkpoint: dict[str, Any], path: Path) -> list[Path]:
    """List the places that are known to hold the checkpoint's own data-bin, even without a fingerprint."""
    recorded = _recorded_data_bin(checkpoint)
    if KEYED_DATA_BIN.fullmatch(recorded.name):
        return _possible_data_bins(checkpoint, path)
    is_proven = recorded.is_absolute() and _lies_where_it_was_saved(checkpoint, path) and _is_older(recorded, path)
    return [recorded] if is_proven else []


def _lies_where_it_was_saved(checkpoint: dict[str, Any], path: Path) -> bool:
    """Only there does the file's date say when it was trained. A copy has the date of copying."""
    save_dir, folder = Path(checkpoint["cfg"].checkpoint.save_dir), path.resolve().parent
    return save_dir.resolve() == folder if save_dir.is_absolute() else save_dir.name in ("", folder.name)


def _is_older(data_bin: Path, checkpoint: Path) -> bool:
    """Tell whether the data-bin is unchanged since the checkpoint was saved. A file's ctime also shows a move."""
    try:
        entries = [data_bin, *data_bin.glob("dict.*.txt")]
        changed = max(status.st_ctime_ns for entry in entries for status in (entry.stat(), entry.lstat()))
    except OSError:
        return False
    return changed < checkpoint.stat().st_mtime_ns


def _candidates(
    folders: list[Path], checkpoint: dict[str, Any], our_languages: tuple[str, str]
) -> Iterator[tuple[list[Path], list[Dictionary]]]:
    """Yield the files and the dictionaries of each folder that has a readable pair."""
    trained = tuple(getattr(checkpoint["cfg"].task, side, None) for side in ("source_lang", "target_lang"))
    for folder in folders:
        with suppress(OSError, InputError):
            pairs = (trained, data_utils.infer_language_pair(str(folder)), our_languages)
            files = [folder / f"dict.{language}.txt" for language in next(pair for pair in pairs if all(pair))]
            yield files, _load(files)


def _load(files: list[Path]) -> list[Dictionary]:
    return [load_dictionary(file, "Restore it.") for file in files]


def _sizes(checkpoint: dict[str, Any]) -> list[int]:
    return [len(checkpoint["model"][f"{half}.embed_tokens.weight"]) for half in ("encoder", "decoder")]
