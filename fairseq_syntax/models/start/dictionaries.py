"""Whether a base model was trained with the data-bin's dictionaries. With others, its embeddings mean other words."""

import logging
from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.data import data_utils
from fairseq.tasks.translation import TranslationTask

from fairseq_syntax.data.binarized import load_dictionary
from fairseq_syntax.errors import InputError
from fairseq_syntax.models.provenance import fingerprint_dictionaries
from fairseq_syntax.modules.labels import from_tensor

logger = logging.getLogger(__name__)

FIX = "Prepare the data-bin with the base model's dictionaries as --srcdict and --tgtdict."


def check_base_dictionaries(checkpoint: dict[str, Any], task: TranslationTask, path: Path) -> None:
    """Our checkpoints hold a fingerprint. A stock one has only their sizes, and a path that may still lead to them."""
    weights, dictionaries = checkpoint["model"], [task.source_dictionary, task.target_dictionary]
    if "provenance.dictionaries" in weights:
        if from_tensor(weights["provenance.dictionaries"]) != fingerprint_dictionaries(dictionaries):
            raise InputError(f"{path} was trained with other dictionaries than this data-bin's. {FIX}")
        return
    for side, half, ours in zip(("source", "target"), ("encoder", "decoder"), dictionaries, strict=True):
        if (size := len(weights[f"{half}.embed_tokens.weight"])) != len(ours):
            raise InputError(f"{path} has {size} {side} tokens, but this data-bin's dictionary has {len(ours)}. {FIX}")
    files = find_dictionaries(checkpoint["cfg"].task, (task.cfg.source_lang, task.cfg.target_lang), path)
    if not files:
        logger.warning("the dictionaries of %s were not found, so only their sizes were compared", path)
    for file, ours in zip(files, dictionaries, strict=False):
        if load_dictionary(file, "Restore it, or move it away.").symbols != ours.symbols:
            raise InputError(f"{path} was trained with {file}, and this data-bin has another dictionary. {FIX}")


def find_dictionaries(trained: Any, our_languages: tuple[str, str], path: Path) -> list[Path]:
    """The source's and the target's file for the checkpoint `path`, whose task's config is `trained`.

    They are in its data-bin, or else beside it, as published models have them.
    """
    data_bins = utils.split_paths(getattr(trained, "data", None) or "")[:1]
    for folder in (Path(name) for name in [*data_bins, path.parent] if name and Path(name).is_dir()):
        candidates = (
            (getattr(trained, "source_lang", None), getattr(trained, "target_lang", None)),
            data_utils.infer_language_pair(str(folder)),
            our_languages,
        )
        languages = next(pair for pair in candidates if all(pair))
        files = [folder / f"dict.{language}.txt" for language in languages]
        if all(file.is_file() for file in files):
            return files
    return []
