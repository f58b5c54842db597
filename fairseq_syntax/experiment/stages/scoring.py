"""How an experiment's translations are scored, in a sweep as in the report."""

from fairseq_syntax.experiment.options import take_flags
from fairseq_syntax.experiment.stages.data import Corpus

# sacreBLEU's tokenizers for text that is scored as it was written. Other languages get its default.
RAW_TOKENIZERS = {"zh": "zh", "ja": "char"}


def scoring_flags(corpus: Corpus) -> list[str]:
    """The flags of `fairseq-syntax compare` that decide a BLEU score: the user's, or else what the corpus calls for."""
    options = corpus.options
    flags = ["--subwords", corpus.subwords] if corpus.subwords != "bpe" else []
    given = take_flags(options.compare, ("--tokenize", "--subwords"))[0]
    given += [flag for flag in options.compare if flag in ("--multi-bleu", "--lowercase")]
    if any(flag.startswith(("--tokenize", "--multi-bleu")) for flag in given):
        return [*flags, *given]
    if corpus.subwords == "sentencepiece" and corpus.pipelines[1].tokenizer == "none":
        flags += ["--tokenize", RAW_TOKENIZERS.get(options.target, "13a")]
    else:
        flags += ["--tokenize", "none"] if options.size == "small" else ["--multi-bleu"]
    return [*flags, *given]


def tokenizer_flags(corpus: Corpus) -> list[str]:
    """For the other commands that score, the tokenizer that the report's BLEU has."""
    return take_flags(scoring_flags(corpus), ("--tokenize",))[0] or ["--tokenize", "none"]


def test_set_flags(corpus: Corpus, name: str) -> list[object]:
    references = (part for path in corpus.references(name) for part in ("--reference", path))
    return ["--source", corpus.source(name), *references]
