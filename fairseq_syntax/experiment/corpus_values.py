"""What an experiment asks of `preprocess` for its corpus."""

from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.treatment import SIDES
from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.pairs import VOCABULARY_SIZE

# These options of an experiment are options of `preprocess` too.
HANDED_ON = (
    *("max_length", "max_ratio", "sample", "more_data", "held_out"),
    *("keep_repeats", "encoding", "tokenized", "lowercase"),
)


def corpus_values(options: ExperimentOptions, base: Base | None) -> dict[str, Any]:
    values = {"source_lang": options.source, "target_lang": options.target, "local": options.data}
    values |= {name: value for name in HANDED_ON if (value := getattr(options, name))}
    values |= _subword_values(options, base)
    if base and not (values.get("like") or values.get("tokenized")):
        values |= {f"{side}_tokenizer": name for side, name in zip(SIDES, base.tokenizers, strict=True) if name}
    return values | options.preprocess


def given_kind(options: ExperimentOptions, base: Base | None) -> str | None:
    """The kind that the user or a base model decides on. Otherwise `preprocess` chooses by the text."""
    of_base = base and ("sentencepiece" if "sentencepiece" in base.subwords else "bpe")
    of_merges = "bpe" if options.preprocess.keys() & {"source_merges", "target_merges"} else None
    return options.preprocess.get("subwords") or options.subwords or of_base or of_merges


def _subword_values(options: ExperimentOptions, base: Base | None) -> dict[str, Any]:
    """The user's subword models come first, then those of the base model. Otherwise new ones are learned."""
    if options.vocabulary_size and (base or options.subword_model is not None):
        flag = "--base-model" if base else "--subword-model"
        raise InputError(f"{flag} brings its own subwords. Leave out --vocabulary-size.")
    if options.subword_model == ():  # the text is in subwords already
        return {"tokenized": True}
    kind = {"subwords": given_kind(options, base)}
    if options.subword_model:
        return kind | _model_values(options.subword_model, base)
    if base is None:
        return kind | _size_values(options)
    if base.text_settings:
        return {"like": base.text_settings}
    if base.subword_model:
        return kind | _model_values((base.subword_model,) * 2, base)
    if set(base.subwords) != {"none"}:
        raise InputError(
            f"{base.checkpoint} reads subwords, and their model was not found. Give it as --subword-model FILE, "
            "or --subword-model none if your text is in those subwords already."
        )
    return kind


def _size_values(options: ExperimentOptions) -> dict[str, int]:
    usual = {} if "preprocess" in options.without_defaults else VOCABULARY_SIZE[options.size]
    sizes = dict.fromkeys(SIDES, options.vocabulary_size) if options.vocabulary_size else usual
    return {f"{side}_vocabulary_size": n for side, n in sizes.items() if f"{side}_merges" not in options.preprocess}


def _model_values(models: tuple[Path, ...], base: Base | None) -> dict[str, Any]:
    """No model cuts a side that the base model reads as whole words."""
    names = ("source_subword_model", "target_subword_model")
    return {name: models[side] for side, name in enumerate(names) if not base or base.subwords[side] != "none"}
