"""Training a forest-to-string model, in stages that a later run does not repeat."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import fingerprint_values, locked, new_folder
from fairseq_syntax.evaluation.inputs.outputs import joined
from fairseq_syntax.evaluation.scoring.bleu_tokenizers import choose_tokenizer
from fairseq_syntax.evaluation.scoring.metrics import make_metrics
from fairseq_syntax.experiment.forest_to_string import stages
from fairseq_syntax.experiment.forest_to_string.corpus import Forests, read_target
from fairseq_syntax.experiment.forest_to_string.decoder import prepare_input
from fairseq_syntax.experiment.forest_to_string.model import Description
from fairseq_syntax.experiment.forest_to_string.programs import check_installed
from fairseq_syntax.experiment.forest_to_string.tuning import DEV, Tuning
from fairseq_syntax.syntax.data_bin.reading import DataBin

logger = logging.getLogger(__name__)

# What a training makes on its way, and what a killed one leaves.
TEMPORARY = (f"{stages.WORK}*", f"{stages.RULES}.*.partial", f"{stages.LANGUAGE_MODEL}.*.partial")


@dataclass
class ForestToStringOptions:
    data_bin: Path
    syntax_layer: str
    target: Path
    dev_references: list[Path]
    out: Path
    tokenize: str | None
    tuning_rounds: int
    seed: int
    threads: int


def train(options: ForestToStringOptions) -> Description:
    check_installed()
    data_bin, out = DataBin.prepared(options.data_bin), options.out
    forests, dev = (Forests(data_bin, options.syntax_layer, split) for split in ("train", "valid"))
    targets, in_pieces = read_target(data_bin, forests, options.target)
    dev_forests = list(dev)
    if not any(has_words := [bool(forest.words) for forest in dev_forests]):
        raise InputError(f"{dev.name} has no sentence to tune on.")
    references = [
        list(compress(joined(dev.read_parallel(path), data_bin.manifest.subwords, path), has_words))
        for path in options.dev_references
    ]
    tokenize = options.tokenize or choose_tokenizer(None, references[0])
    make_metrics(["bleu"], references, tokenize, False, False)  # a missing tokenizer must not end a long run
    settings = [options.syntax_layer, forests.fingerprint, dev.fingerprint, tokenize, options.tuning_rounds]
    inputs = fingerprint_values([*settings, options.seed, targets, references])
    fresh = Description(inputs, options.syntax_layer, forests.spec.parser, forests.spec.control, in_pieces)

    with locked(out, "forest-to-string train"):
        description = _resumed(out, fresh)
        if description.weights is None:
            _stage(out / stages.PAIRS, stages.write_pairs, forests, targets, in_pieces)
            _stage(out / stages.ALIGNMENT, stages.align_words, options.seed)
            _stage(out / stages.EXTRACTION, stages.extract_rules)
            _stage(out / stages.RULES, stages.score_rules)
            _stage(out / stages.LANGUAGE_MODEL, stages.train_language_model, targets)
            _stage(out / DEV, prepare_input, out, compress(dev_forests, has_words), in_pieces)
            tuning = Tuning(out, references, tokenize, in_pieces, options.seed, options.threads)
            best = tuning.run(options.tuning_rounds)
            description.weights, description.dev_bleu = best.weights, best.bleu
            description.save(out)
            for folder in _matching(out, *TEMPORARY):
                shutil.rmtree(folder, ignore_errors=True)
    return description


def _resumed(out: Path, fresh: Description) -> Description:
    """The description in `out`, which must be of the same training. A new folder gets the fresh one."""
    if (found := Description.load(out)) is None:
        for path in _matching(out, stages.RULES, stages.LANGUAGE_MODEL, *TEMPORARY):
            raise InputError(f"{path} is in the way of the model's own files. Give another --out.")
        fresh.save(out)
    elif found.inputs != fresh.inputs:
        raise InputError(f"{out} holds a training on other data or with other settings. Give another --out.")
    return found or fresh


def _matching(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _stage(folder: Path, fill: Callable[..., None], *arguments: Any) -> None:
    """The folder appears only when it is whole, so one that exists is finished."""
    logger.info("%s: %s", folder.name.removeprefix(stages.WORK), "finished earlier" if folder.exists() else "starting")
    if not folder.exists():
        with new_folder(folder) as partial:
            fill(partial, *arguments)
