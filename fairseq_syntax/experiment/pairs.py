"""The settings of each language pair. `recipes/PAIR.sh` lists the same ones, for users to copy and change."""

from dataclasses import dataclass
from pathlib import Path

CONFIGS = Path(__file__).resolve().with_name("configs")  # for Hydra
SIZES = ("small", "paper")
FOREST_PAPER_METHODS = ("baseline", "forest_soa")
AUTO = "auto"  # as a corpus, it is chosen from AUTO_CORPORA


@dataclass(frozen=True)
class Pair:
    """Each field is the default of the option with its name."""

    source: str = ""
    target: str = ""
    corpus: str = "own"
    treebanks: tuple[str, ...] = ()  # for --default-treebanks
    max_length: int = 100
    methods: tuple[str, ...] = ("baseline", "sawr", "tree_gru", "tree_linear")


PAIRS = {
    "en-ja": {
        "small": Pair("en", "ja", AUTO, ("ewt",)),
        "paper": Pair("en", "ja", "aspec", ("ptb",), max_length=50, methods=FOREST_PAPER_METHODS),
    },
    "en-vi": {
        "small": Pair("en", "vi", "iwslt", ("ewt",)),
        "paper": Pair("en", "vi", "iwslt", ("ptb",), max_length=150),
    },
    "en-zh": {
        "small": Pair("en", "zh", AUTO, ("ewt",)),
        "paper": Pair("en", "zh", "ldc", ("ptb",), max_length=50, methods=FOREST_PAPER_METHODS),
    },
    "zh-en": {
        "small": Pair("zh", "en", AUTO, ("gsd",)),
        "paper": Pair("zh", "en", "ldc", ("ctb",), max_length=50),
    },
    "own": {"small": Pair(), "paper": Pair()},
}


@dataclass(frozen=True)
class AutoCorpus:
    """The two corpora between which `--corpus auto` chooses."""

    fetched: str  # for a new experiment; its test set is large enough to show a gain of one BLEU
    users_copy: str  # what --data means without --corpus; users' scripts rely on it
    sample: int | None = None  # of the fetched one's training pairs


AUTO_CORPORA = {
    "en-ja": AutoCorpus("tanaka_full", "tanaka", sample=50_000),
    "en-zh": AutoCorpus("coursera", "tatoeba"),
    "zh-en": AutoCorpus("coursera", "tatoeba"),
}

# By size, what `preprocess` and `prepare` get unless the user passes other values.
VOCABULARY_SIZE = {"small": 4000, "paper": 32000}
DICTIONARY_SIZE = {"small": {"thresholdsrc": 2}, "paper": {"nwordssrc": 50000, "nwordstgt": 32000}}
