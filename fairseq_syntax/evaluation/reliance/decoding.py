"""Decoding one split with one model, with its real syntax and with each control."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import checkpoint_utils
from fairseq.dataclass.configs import DatasetConfig, FairseqConfig, GenerationConfig
from fairseq.models import BaseFairseqModel
from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER
from fairseq_syntax.evaluation.inputs.plain_text import plain_line
from fairseq_syntax.evaluation.reliance.stand_ins import control_datasets, reads_syntax
from fairseq_syntax.export.folder import make_task
from fairseq_syntax.model.architectures.model import our_model_class
from fairseq_syntax.model.architectures.registry import check_known
from fairseq_syntax.syntax.data_bin.manifest import Manifest
from fairseq_syntax.task import SyntaxTranslationTask
from fairseq_syntax.task.decoding import batches_of, decode

REAL = "real"
BATCH_TOKENS = 12000  # as in fairseq-generate without --batch-size
UNMATCHED = "\ufffd"  # a tokenizer would cut fairseq's <<unk>> into parts that match those of <unk>


@dataclass
class Decoded:
    translations: list[str]  # without subword markers
    losses: np.ndarray | None  # [sentences, 2]: the target's loss in nats and its tokens, if the split has a target


def load_model(data_bin: Path, checkpoint: Path, cpu: bool) -> tuple[SyntaxTranslationTask, BaseFairseqModel]:
    """A model that reads syntax, ready to decode, and its task."""
    if not checkpoint.is_file():
        raise InputError(f"{checkpoint}: no such file. Name one checkpoint with --path.")
    state = checkpoint_utils.load_checkpoint_to_cpu(str(checkpoint))
    check_known(state["cfg"].model, checkpoint)
    no_syntax = InputError(f"{checkpoint} reads no syntax, so it has none to lose. Name a model of a syntax method.")
    if not our_model_class(state["cfg"].model):
        raise no_syntax
    manifest = Manifest.load(data_bin)
    languages = (manifest.source_lang, manifest.target_lang) if manifest else (None, None)
    task = make_task(data_bin, languages, [checkpoint], cpu)
    (model,), _ = checkpoint_utils.load_model_ensemble([str(checkpoint)], task=task, state=state)
    if not reads_syntax(task):
        raise no_syntax
    model.to(task.device).prepare_for_inference_(FairseqConfig())
    return task, model


def decode_with_controls(
    task: SyntaxTranslationTask,
    model: BaseFairseqModel,
    split: str,
    search: GenerationConfig,
    batch_size: int | None = None,
    control: str = "random",
    target: Pipeline | None = None,
) -> dict[str, Decoded]:
    """The results by the name of the syntax, the real one first. The task must have loaded the split.

    With the `target`'s pipeline, the translations are plain text.
    """
    real, generator = task.dataset(split), task.build_generator([model], search)
    # These are fairseq-generate's batches. The controls share them, so that no difference comes from rounding.
    batches = batches_of(
        task,
        [model],
        real,
        max_tokens=None if batch_size else BATCH_TOKENS,
        max_sentences=batch_size,
        required_batch_size_multiple=DatasetConfig.required_batch_size_multiple,
    )
    results = {}
    for name, dataset in ({REAL: real} | control_datasets(task, split, control)).items():
        translations, losses = [""] * len(real), np.zeros((len(real), 2))
        for sentences in progress(batches, f"decoding ({name})"):
            found, batch = decode(task, [model], generator, dataset, sentences)
            for index, (best, *_) in found.items():
                translations[index] = _text(task, best["tokens"], target)
            if real.has_target:
                losses[list(found)] = _losses(model, batch, task.target_dictionary.pad())
        results[name] = Decoded(translations, losses if real.has_target else None)
    return results


def stored_targets(task: SyntaxTranslationTask, split: str, target: Pipeline | None = None) -> list[str]:
    """A word that the dictionary lacks is spelled so that no translation matches it."""
    dataset = task.dataset(split)
    return [_text(task, dataset[index]["target"], target, UNMATCHED) for index in range(len(dataset))]


def joined_target(line: str) -> str:
    """Join subwords of either kind. A data-bin records only the source's kind, and the target's may be another."""
    return join_subwords(line, "sentencepiece" if SENTENCEPIECE_MARKER in line else "bpe")


def _text(task: SyntaxTranslationTask, tokens: Tensor, target: Pipeline | None, unknown: str | None = None) -> str:
    line = task.target_dictionary.string(tokens.cpu(), unk_string=unknown)
    return plain_line(line, target) if target else joined_target(line)


@torch.no_grad()
def _losses(model: BaseFairseqModel, batch: dict[str, Any], pad: int) -> np.ndarray:
    """Each target's loss in nats and its number of tokens: [batch, 2]."""
    log_probs = model.get_normalized_probs(model(**batch["net_input"]), log_probs=True)  # [batch, steps, vocabulary]
    present = batch["target"].ne(pad)
    losses = -log_probs.gather(2, batch["target"][..., None])[..., 0].masked_fill(~present, 0)
    return torch.stack([losses.sum(1), present.sum(1)], 1).cpu().numpy()
