"""Notes on how the text was scored, and warnings where its scores say little. They stay those of sacreBLEU."""

import re
import unicodedata

from fairseq_syntax.corpus.text.languages import lowercase
from fairseq_syntax.corpus.text.scripts import is_unspaced
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER
from fairseq_syntax.evaluation.inputs.options import CompareOptions
from fairseq_syntax.evaluation.inputs.outputs import Output
from fairseq_syntax.evaluation.inputs.scored_set import ScoredSet
from fairseq_syntax.evaluation.scoring.bleu_tokenizers import choose_tokenizer, is_alphabetic
from fairseq_syntax.evaluation.scoring.metrics import has_gaps

SUBWORD_MARKER = re.compile(rf"\w@@ |{SENTENCEPIECE_MARKER}\w")
MARKED_SHARE = 0.1  # of the lines; real text has a marker only by accident


def scoring_notes(given: ScoredSet) -> list[str]:
    """Say what a reader must know to get the same scores from the `sacrebleu` command."""
    notes = []
    if given.is_lowercased:
        notes.append("Case is ignored for every system, because the target text was lowercased for training.")
    if given.sides and given.sides.target.simplify:
        notes.append("The target text was simplified for training, but the references keep their own characters.")
    if any(map(has_gaps, zip(*given.references, strict=True))):
        notes.append("A blank line counts as no reference. The sacrebleu command would take it for one of length 0.")
    return notes


def spelling_warnings(options: CompareOptions, given: ScoredSet, outputs: dict[str, list[Output]]) -> list[str]:
    path, reference, warnings = options.references[0], given.main_reference, []
    if needs_tokenizer(options, reference):
        better = choose_tokenizer(given.language, reference)
        warnings.append(f"{path} has no spaces between words, so BLEU means little. Give --tokenize {better}.")
    if "ter" in options.metrics and is_unspaced(reference) and is_alphabetic(reference):
        warnings.append(f"TER cannot cut the script of {path} into words, so it means little.")
    if options.lowercase and any(lowercase(line, given.language or "") != line.lower() for line in reference):
        warnings.append(
            "sacreBLEU does not lowercase İ to i, nor I to ı, so a word with either matches only its own case."
        )
    for name, runs in outputs.items():
        pairs = (pair for run in runs for pair in zip(run.translations, reference, strict=True))
        if any(set(map(_accents, pair)) == {"NFC", "NFD"} for pair in pairs):
            warnings.append(f"{name} and {path} write accents differently (NFC and NFD), so those words never match.")
    texts = [(name, run.translations) for name, runs in outputs.items() for run in runs if not run.tagged]
    for name in dict.fromkeys(
        name for name, lines in [(str(path), reference), *texts] if given.sides and _is_cut(lines)
    ):
        warnings.append(
            f"{name} has subword markers, but with --text a plain file is scored as it is. Give plain text."
        )
    return warnings


def needs_tokenizer(options: CompareOptions, reference: list[str]) -> bool:
    """Say whether BLEU takes whole phrases for words."""
    if not is_unspaced(reference):
        return False
    return options.tokenize in (None, "none", "13a", "intl") or (options.tokenize == "zh" and is_alphabetic(reference))


def _is_cut(lines: list[str]) -> bool:
    return sum(bool(SUBWORD_MARKER.search(line)) for line in lines) > MARKED_SHARE * len(lines)


def _accents(line: str) -> str | None:
    """Return the Unicode form of the line's accents, if it has any and all are written alike."""
    forms = [form for form in ("NFC", "NFD") if unicodedata.is_normalized(form, line)]
    return forms[0] if len(forms) == 1 else None
