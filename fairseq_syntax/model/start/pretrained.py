"""A model of `transformers` as a base: its settings and weights, under the names of `transformer_baseline`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import from_anywhere, load_model
from fairseq_syntax.corpus.text.pretrained.languages import prompt_of
from fairseq_syntax.corpus.text.pretrained.vocabulary import PretrainedText, pretrained_text
from fairseq_syntax.model.backbones.transformer.config import TransformerConfig
from fairseq_syntax.model.start.pretrained_weights import sharing_of, take_weights


def read_pretrained(name: Path, task: TranslationTask) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return a value for each field of our config, and the weights."""
    text = pretrained_text(name)
    if not has_dictionaries_of(text, task):
        raise InputError(f"{name} has other tokens than this data-bin. Prepare one from raw text with --like {name}.")
    frame, model, (source, target) = frame_settings(text, task), load_model(name), text.vocabularies
    settings = asdict(TransformerConfig(pretrained_name=str(from_anywhere(name)))) | text.family.settings(model.config)
    return settings | sharing_of(model) | frame, take_weights(model, text.family, (source.rows, target.rows))


def for_our_languages(settings: dict[str, Any], task: TranslationTask) -> dict[str, Any]:
    """A model that was fine-tuned for one pair needs other tags, or another prefix, to go on with another pair."""
    name, languages = settings.get("pretrained_name"), [task.cfg.source_lang, task.cfg.target_lang]
    if not name or settings["tokens_languages"].split() == languages:
        return settings
    return settings | frame_settings(pretrained_text(Path(name)), task)


def has_dictionaries_of(text: PretrainedText, task: TranslationTask) -> bool:
    return [side.symbols for side in text.vocabularies] == [task.src_dict.symbols, task.tgt_dict.symbols]


def frame_settings(text: PretrainedText, task: TranslationTask) -> dict[str, str]:
    languages = task.cfg.source_lang, task.cfg.target_lang
    prompt, (source, target) = prompt_of(text, languages), text.vocabularies
    return {
        "tokens_languages": " ".join(languages),
        "tokens_before_source": source.symbols_of(prompt.before_source),
        "tokens_after_source": source.symbols_of(prompt.after_source),
        "tokens_before_target": target.symbols_of(prompt.before_target),
    }
