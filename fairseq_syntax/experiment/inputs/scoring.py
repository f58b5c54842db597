"""How an experiment's translations are scored, in a sweep as in the report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.evaluation.inputs.options import CompareOptions
from fairseq_syntax.evaluation.scoring.bleu_tokenizers import bleu_tokenizer
from fairseq_syntax.experiment.identity import option_inputs
from fairseq_syntax.experiment.inputs.corpus import CorpusFiles, raw
from fairseq_syntax.experiment.pairs import OWN

VERSION = 2  # of `compare`'s figures and files
DECIDE_BLEU = ("tokenize", "multi_bleu", "lowercase", "subwords")
CompareValues = dict[str, Any]  # options of `compare`, under their names in CompareOptions


class Scoring:
    """Plain text is scored against the references as they came. Text that came tokenized is scored on its tokens.

    The papers' recipes score their tokens as the papers did, unless the user names a tokenizer.
    """

    def __init__(self, corpus: CorpusFiles) -> None:
        self.corpus, options = corpus, corpus.options
        given: CompareValues = {"tokenize": options.bleu_tokenizer} if options.bleu_tokenizer else {}
        given |= {name: options.compare[name] for name in DECIDE_BLEU if name in options.compare}
        if given.get("multi_bleu") and options.bleu_tokenizer:
            raise InputError("--compare --multi-bleu scores the tokens as they are. Leave out --bleu-tokenizer.")
        # Whether the references are as they were written, because no tokenizer has cut them.
        comes_in_pieces = options.subword_model == () and corpus.subwords == "sentencepiece"
        self._is_uncut = comes_in_pieces or (corpus.has_raw_target and corpus.pipelines[1].tokenizer == "none")
        if not (self._is_uncut or given.keys() & {"tokenize", "multi_bleu"}):
            if options.size == "paper" and (options.corpus != OWN or not corpus.has_raw_target):
                given["multi_bleu"] = True
            elif not corpus.has_raw_target:
                given["tokenize"] = "none"
        if options.outside and corpus.pipelines[1].lowercase and not corpus.has_raw_target:
            given["lowercase"] = True  # as the references are, and as `compare --text` does by itself
        self.usual_tokenizer = bleu_tokenizer(options.target)
        self.is_plain = corpus.has_raw_target and not given.get("multi_bleu") and given.get("tokenize") != "none"
        self.values = (corpus.plain_text_values if self.is_plain else corpus.joining_values) | given
        if options.outside and corpus.has_raw_target and not self.is_plain:
            fix = f"Give --bleu-tokenizer {self.usual_tokenizer}"
            raise InputError(f"--outside is plain text, but tokens are scored here. {fix}.")

    def references(self, name: str) -> list[Path]:
        return [raw(path) if self.is_plain else path for path in self.corpus.references(name)]

    def values_for_set(self, name: str) -> CompareValues:
        return {"source": self.corpus.source(name), "references": self.references(name)} | self.values

    def reliance_values(self, name: str) -> dict[str, Any]:
        """The flags that give `fairseq-syntax reliance` the report's BLEU."""
        values = {flag: self.values.get(flag) for flag in ("text", "target_lang", "tokenize")}
        values |= {"tokenize": "none"} if self.values.get("multi_bleu") else {}
        return {"reference": self.references(name)} | values

    @property
    def tuning_tokenizer(self) -> str:
        """For tuning on a model's own words, which are a raw line's if no tokenizer has cut the target."""
        return self.values.get("tokenize") or (self.usual_tokenizer if self._is_uncut else "none")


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
