"""The settings of each language pair. `recipes/PAIR.sh` lists the same ones, for users to copy and change."""

from dataclasses import dataclass
from pathlib import Path

CONFIGS = Path(__file__).resolve().with_name("configs")  # for Hydra
SIZES = ("small", "strong", "paper")
FOREST_PAPER_METHODS = ("baseline", "forest_soa")
STRONG_METHODS = ("baseline", "tree_targets")
OWN = "own"  # as a pair and as a corpus, the user's own
AUTO = "auto"  # as a corpus, the pair's, or the user's own if --data names one


@dataclass(frozen=True)
class PairDefaults:
    """Each field is the default of the option with its name."""

    source: str = ""
    target: str = ""
    corpus: str = OWN
    treebanks: tuple[str, ...] = ()  # for --default-treebanks
    max_length: int = 100
    methods: tuple[str, ...] = ("baseline", "sawr", "tree_gru", "tree_linear")
    sample: int | None = None


PAIRS = {
    "en-ja": {
        "small": PairDefaults("en", "ja", "tanaka_full", ("ewt",), sample=50_000),
        "strong": PairDefaults("en", "ja", "tanaka_full", ("ewt",), methods=STRONG_METHODS),
        "paper": PairDefaults("en", "ja", "aspec", ("ptb",), max_length=50, methods=FOREST_PAPER_METHODS),
    },
    "en-vi": {
        "small": PairDefaults("en", "vi", "iwslt", ("ewt",)),
        "strong": PairDefaults("en", "vi", "iwslt", ("ewt",), methods=STRONG_METHODS),
        "paper": PairDefaults("en", "vi", "iwslt", ("ptb",), max_length=150),
    },
    "en-zh": {
        "small": PairDefaults("en", "zh", "coursera", ("ewt",)),
        "strong": PairDefaults("en", "zh", "coursera", ("ewt",), methods=STRONG_METHODS),
        "paper": PairDefaults("en", "zh", "ldc", ("ptb",), max_length=50, methods=FOREST_PAPER_METHODS),
    },
    "zh-en": {
        "small": PairDefaults("zh", "en", "coursera", ("gsd",)),
        "strong": PairDefaults("zh", "en", "coursera", ("gsd",), methods=STRONG_METHODS),
        "paper": PairDefaults("zh", "en", "ldc", ("ctb",), max_length=50),
    },
    OWN: {"small": PairDefaults(), "strong": PairDefaults(methods=STRONG_METHODS), "paper": PairDefaults()},
}

# By size, what `preprocess` and `prepare` get unless the user passes other values.
# Where the target alone has a size, SentencePiece takes it for the source too, and BPE keeps the source's words.
VOCABULARY_SIZE = {"small": {"target": 4000}, "strong": {"source": 8000, "target": 8000}, "paper": {"target": 32000}}
DICTIONARY_SIZE = {"small": {"thresholdsrc": 2}, "strong": {}, "paper": {"nwordssrc": 50000, "nwordstgt": 32000}}
PARSER_SIZE = {"small": "small", "strong": "small", "paper": "paper"}  # for `train-parser`
