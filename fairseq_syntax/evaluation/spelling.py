"""Warnings about text whose scores say little. It is still scored as it is, as sacreBLEU would score it."""

import unicodedata

from fairseq_syntax.evaluation.options import CompareOptions
from fairseq_syntax.evaluation.outputs import Output
from fairseq_syntax.text.tokenizers import lacks_spaces


def spelling_warnings(options: CompareOptions, reference: list[str], outputs: dict[str, list[Output]]) -> list[str]:
    path, warnings = options.references[0], []
    if needs_tokenizer(options, reference):
        warnings.append(f"{path} has no spaces between words, so BLEU means little. Give --tokenize zh or char.")
    for name, runs in outputs.items():
        if {_accents(reference), *(_accents(run.translations) for run in runs)} >= {"NFC", "NFD"}:
            warnings.append(f"{name} and {path} write accents differently (NFC and NFD), so those words never match.")
    return warnings


def needs_tokenizer(options: CompareOptions, reference: list[str]) -> bool:
    """Say whether BLEU takes whole sentences for words."""
    return lacks_spaces(reference) and options.tokenize in (None, "none", "13a", "intl")


def _accents(lines: list[str]) -> str | None:
    """Return the Unicode form of the text's accents, if it has any and all are written alike."""
    forms = [form for form in ("NFC", "NFD") if unicodedata.is_normalized(form, " ".join(lines))]
    return forms[0] if len(forms) == 1 else None
