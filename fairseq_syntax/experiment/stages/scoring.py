"""How an experiment's translations are scored, in a sweep as in the report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_syntax.evaluation.options import CompareOptions
from fairseq_syntax.experiment.identity import option_inputs
from fairseq_syntax.experiment.stages.data import Corpus
from fairseq_syntax.flags import as_flags

VERSION = 1  # of `compare`'s figures and files
# sacreBLEU's tokenizers for text that is scored as it was written. Other languages get its default.
RAW_TOKENIZERS = {"zh": "zh", "ja": "char"}
DECIDE_BLEU = ("tokenize", "multi_bleu", "lowercase", "subwords")
CompareValues = dict[str, Any]  # options of `compare`, under their names in CompareOptions


def scoring_values(corpus: Corpus) -> CompareValues:
    """The options that decide a BLEU score: the user's, or else what the corpus calls for."""
    options = corpus.options
    values = {"subwords": corpus.subwords} | {n: options.compare[n] for n in DECIDE_BLEU if n in options.compare}
    if "tokenize" in values or "multi_bleu" in values:
        return values
    if corpus.subwords == "sentencepiece" and corpus.pipelines[1].tokenizer == "none":
        return values | {"tokenize": RAW_TOKENIZERS.get(options.target, "13a")}
    return values | ({"tokenize": "none"} if options.size == "small" else {"multi_bleu": True})


def bleu_tokenizer(corpus: Corpus) -> str:
    """For the other commands that score, the tokenizer that the report's BLEU has."""
    return scoring_values(corpus).get("tokenize", "none")


def values_for_set(corpus: Corpus, name: str) -> CompareValues:
    return {"source": corpus.source(name), "references": corpus.references(name)} | scoring_values(corpus)


def compare_inputs(values: CompareValues) -> dict[str, Any]:
    """A list of pairs keeps the order of the systems, of which the first is the baseline."""
    inputs = {"the list of systems and their translations": list(values["systems"].items())}
    return inputs | option_inputs(CompareOptions, values, leave_out=("systems",))


def compare_command(values: CompareValues, files: Mapping[str, Path]) -> list[object]:
    """`files` are the reports to write, by their flags."""
    flags = dict(values)
    systems = flags.pop("systems")
    written: dict[str, Any] = {
        "reference": flags.pop("references"),
        "syntax_layer": flags.pop("syntax_layers", None),
        "against": [f"{ours}={theirs}" for ours, theirs in flags.get("against", ())],
        "parser_score": [f"{name}={score}" for name, score in flags.pop("parser_scores", {}).items()],
        "reliance": list(_named(flags.get("reliance", {}))),
        "sentence_scores": [
            f"{metric}:{named}" for metric, of in flags.get("sentence_scores", {}).items() for named in _named(of)
        ],
        **{name: ",".join(map(str, flags[name])) for name in ("metrics", "length_edges") if name in flags},
    }
    return ["fairseq-syntax", "compare", *as_flags(flags | written | dict(files)), *_named(systems)]


def _named(systems: Mapping[str, Sequence[Path]]) -> Iterator[str]:
    return (f"{name}={','.join(map(str, paths))}" for name, paths in systems.items())
