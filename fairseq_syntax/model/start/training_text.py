"""What a new model learns from the binarized training text before its first update."""

from pathlib import Path

import numpy as np
import torch
from fairseq import utils
from fairseq.data import data_utils
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.data_bin.binarized import count_sentences, unknown_share

COUNTED_SENTENCES = 50_000  # at most, and spread evenly over the text
EVEN_SHARE = 0.1  # of the probability, which all tokens share so that none starts at zero


def check_unknown_tokens(task: TranslationTask, base: Path) -> None:
    """Text that is cut, cased or spelled otherwise than the base's would train without an error, and badly."""
    for language in (task.cfg.source_lang, task.cfg.target_lang):
        prefix = _prefix(task, language)
        if _check_mmap(prefix) and (share := unknown_share(Path(f"{prefix}.bin"))) > task.cfg.max_unknown_share:
            raise InputError(
                f"{base} does not know {share:.0%} of the {language} training tokens. Give it text with the tokenizer, "
                "case and subwords of its own, in a script that it knows. To go on as it is, raise --max-unknown-share."
            )


@torch.no_grad()
def start_at_frequencies(bias: Tensor, task: TranslationTask) -> None:
    """Set an output layer's bias [vocabulary] to the target tokens' log frequencies, less their mean.

    Adam moves a bias too slowly to learn them. A recurrent model would learn them through its weights instead, by
    saturating its states to constants, from which the attention cannot learn to align.
    The dictionary's counts would not do: they lack EOS, and may be those of another corpus or of both languages.
    """
    prefix = _prefix(task, task.cfg.target_lang)
    _check_mmap(prefix)
    # The files tell their own format. Loading the split will name a wrong --dataset-impl, or a missing text.
    if not (text := data_utils.load_indexed_dataset(prefix, task.target_dictionary)):
        return
    lines = np.linspace(0, len(text) - 1, min(len(text), COUNTED_SENTENCES), dtype=int).tolist()
    if text.supports_prefetch:
        text.prefetch(lines)
    counts = torch.cat([text[line] for line in lines]).bincount(minlength=len(bias))[: len(bias)]
    logs = ((1 - EVEN_SHARE) * counts / counts.sum() + EVEN_SHARE / len(bias)).log()
    bias.copy_(logs - logs.mean())


def _prefix(task: TranslationTask, language: str) -> str:
    """Return the path of one language's training text in the first shard, without its suffix."""
    cfg = task.cfg
    folder, languages = Path(utils.split_paths(cfg.data)[0]), (cfg.source_lang, cfg.target_lang)
    # fairseq also reads a data-bin that was made for the opposite direction.
    own, opposite = (
        folder / f"{cfg.train_subset}.{'-'.join(pair)}.{language}" for pair in (languages, languages[::-1])
    )
    return str(own if own.exists() or Path(f"{own}.idx").exists() else opposite)


def _check_mmap(prefix: str) -> bool:
    """Refuse damaged files, and tell whether they hold any sentence in the mmap format."""
    index = Path(f"{prefix}.idx")
    return index.is_file() and bool(count_sentences(index))
