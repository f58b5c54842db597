"""`fairseq_syntax.compare`, which does from Python what the command of that name does."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.words import SUBWORD_SCHEMES
from fairseq_syntax.evaluation.compare import evaluate
from fairseq_syntax.evaluation.inputs.options import DEFAULT_METRICS, EXAMPLES, CompareOptions
from fairseq_syntax.evaluation.inputs.texts import Lines, Text, lines_of
from fairseq_syntax.evaluation.report.result import Result

File = str | os.PathLike[str]
OneText = File | Iterable[str]
SeveralTexts = OneText | Iterable[OneText]


def compare(
    source: OneText,
    references: SeveralTexts,
    systems: Mapping[str, SeveralTexts],
    *,
    against: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    metrics: str | Sequence[str] = DEFAULT_METRICS,
    tokenize: str | None = None,
    lowercase: bool = False,
    multi_bleu: bool = False,
    subwords: str | None = None,
    target_lang: str | None = None,
    text: File | None = None,
    sentence_scores: Mapping[str, Mapping[str, Any]] | None = None,
    smaller_is_better: str | Sequence[str] = (),
    reliance: Mapping[str, SeveralTexts] | None = None,
    details: File | Mapping[str, Any] | None = None,
    training_source: OneText | None = None,
    parser_scores: Mapping[str, float] | None = None,
    annotation: File | None = None,
    data_bin: File | None = None,
    split: str = "test",
    syntax_layers: str | Sequence[str] = (),
    length_edges: Sequence[int] = (),
    examples: int = EXAMPLES,
) -> Result:
    """Score the systems, test each against the first, and return the report.

    Every text is a path or a list of sentences. Several references, or the seeds of a system, are a list of such
    texts. `sentence_scores` maps a metric's name to each system's scores, as paths or as lists of numbers. The other
    arguments are the flags of `fairseq-syntax compare`.
    """
    if not (systems and isinstance(systems, Mapping)):
        raise InputError('give the systems by name, as in {"baseline": translations, "sawr": translations}.')
    if subwords not in (None, *SUBWORD_SCHEMES):
        raise InputError(f'"{subwords}" is no kind of subwords. Choose from {", ".join(SUBWORD_SCHEMES)}.')
    if annotation and data_bin:
        raise InputError("give either annotation or data_bin, since each is a source of trees.")
    if multi_bleu and tokenize:
        raise InputError("give either tokenize or multi_bleu, since multi-bleu.perl does not tokenize.")
    options = CompareOptions(
        source=_text(source, "the source"),
        references=_texts(references, "the reference"),
        systems={name: _texts(given, name) for name, given in systems.items()},
        against=[(ours, theirs) for ours, theirs in (against.items() if isinstance(against, Mapping) else against)],
        metrics=[name.lower() for name in _names(metrics)],
        tokenize=tokenize,
        lowercase=lowercase,
        multi_bleu=multi_bleu,
        subwords=subwords,
        target_lang=target_lang,
        text=Path(text) if text else None,
        sentence_scores={
            metric: {name: _texts(given, f"{metric} of {name}", numbers=True) for name, given in scores.items()}
            for metric, scores in (sentence_scores or {}).items()
        },
        smaller_is_better=_names(smaller_is_better),
        reliance={name: _texts(given, f"{name} with control syntax") for name, given in (reliance or {}).items()},
        details=details if details is None or isinstance(details, Mapping) else Path(details),
        training_source=None if training_source is None else _text(training_source, "the training source"),
        parser_scores=dict(parser_scores or {}),
        annotation=Path(annotation) if annotation else None,
        data_bin=Path(data_bin) if data_bin else None,
        split=split,
        syntax_layers=_names(syntax_layers),
        length_edges=list(length_edges),
        examples=max(examples, 0),
    )
    return evaluate(options, list(lines_of(options.source)))


def _names(given: str | Sequence[str]) -> list[str]:
    return given.split(",") if isinstance(given, str) else list(given)


def _text(given: Any, name: str, numbers: bool = False) -> Text:
    if isinstance(given, str | os.PathLike):
        return Path(given)
    lines = [str(item) for item in given] if numbers else list(given)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise InputError(f"{name}:{number}: a sentence must be a string, and this is a {type(line).__name__}.")
    return Lines(name, lines)


def _texts(given: Any, name: str, numbers: bool = False) -> list[Text]:
    """Tell one text from a list of texts. Strings in a list are sentences, unless every one names a file."""
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    items = given.tolist() if hasattr(given, "tolist") else list(given)  # scores may be an array or a tensor
    if not (items and all(map(_is_text, items))):
        return [_text(items, name, numbers)]
    names = [f"{name} ({number})" for number in range(1, len(items) + 1)] if len(items) > 1 else [name]
    return [_text(item, item_name, numbers) for item, item_name in zip(items, names, strict=True)]


def _is_text(item: Any) -> bool:
    if isinstance(item, str):
        return os.path.isfile(item)  # noqa: PTH113  # pathlib fails on a sentence that is too long for a file's name
    return isinstance(item, os.PathLike | Iterable)
