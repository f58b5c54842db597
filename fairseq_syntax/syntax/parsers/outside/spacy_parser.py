"""`spacy:NAME_OR_FOLDER`: a spaCy pipeline's dependency trees, and its encoder's vectors as states."""

import importlib.util
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.syntax.aligning.cutting import AnalysedWords
from fairseq_syntax.syntax.parsers.batching import Words
from fairseq_syntax.syntax.parsers.outside.base import OutsideParser, Settings, link
from fairseq_syntax.syntax.trees.dependency import DependencyTree

SHARED_FILES = ("config.cfg", "meta.json", "tokenizer", "vocab", "LICENSE", "LICENSES_SOURCES")
SEGMENTER_FILES = ("features.msgpack", "weights.npz")
ENCODERS = ("tok2vec", "transformer", "curated_transformer")  # the factories of components that others listen to
PARSERS = ("parser", "beam_parser")


class SpacyParser(OutsideParser):
    layers = ("states", "dependency")

    @staticmethod
    def gather(name: str, kind: str, folder: Path) -> Settings:
        if kind != "dependency":
            raise InputError(
                f"spacy:{name} gives no constituency trees. Train a parser on its dependency trees: write them with "
                "`fairseq-syntax parse`, and give them to `fairseq-syntax train-parser constituency`."
            )
        original = _find_pipeline(name)
        config = import_extra("spacy", "spacy").util.load_config(original / "config.cfg", interpolate=True)
        factories = {part: config["components"][part].get("factory") for part in config["nlp"]["pipeline"]}
        parser = next((part for part, factory in factories.items() if factory in PARSERS), None)
        if parser is None:
            raise InputError(f"spacy:{name} has no parser. Name a pipeline with one, such as en_core_web_sm.")
        # A parser reads an encoder's vectors, and may have been trained on the predictions of other components.
        annotating = config.get("training", {}).get("annotating_components", [])
        before = list(factories)[: list(factories).index(parser)]
        components = [part for part in before if factories[part] in ENCODERS or part in annotating] + [parser]
        for top in (original / part for part in (*SHARED_FILES, *components)):
            for path in filter(Path.is_file, [top, *top.rglob("*")]):
                link(path, folder / path.relative_to(original))
        return {"components": components, "left_out": [part for part in factories if part not in components]}

    @cached_property
    def nlp(self) -> Any:
        spacy = import_extra("spacy", "spacy")
        segmenter = self.folder / "tokenizer" / "pkuseg_model"
        if segmenter.exists() and not all((segmenter / name).is_file() for name in SEGMENTER_FILES):
            raise InputError(
                f"this pipeline's segmenter lacks {' or '.join(SEGMENTER_FILES)}, so pkuseg would load a pickle, "
                "which could run code. Copy the pipeline again, or use a newer one."
            )
        # spaCy puts a pipeline on the device that is preferred while it loads. Without CuPy that stays the CPU.
        spacy.prefer_gpu(self.device.index or 0) if self.device.type == "cuda" else spacy.require_cpu()
        try:
            nlp = spacy.load(self.folder, exclude=self.settings["left_out"], disable=[])
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"spaCy cannot load this pipeline: {' '.join(str(error).split())}") from None
        _multiply_with_numpy(nlp)
        return nlp

    def to(self, device: torch.device | str) -> "SpacyParser":
        if torch.device(device) != self.device:
            vars(self).pop("nlp", None)
        return super().to(device)

    @cached_property
    def state_dim(self) -> int:  # type: ignore[override]
        return next(self._vectors(self._encoded([["a"]]))).shape[1]

    def tokenize(self, texts: list[str]) -> list[Words]:
        return [AnalysedWords([token.text for token in doc], analysis=doc) for doc in map(self.nlp.tokenizer, texts)]

    def parse(self, sentences: Sequence[Words], scored: bool = False) -> list[DependencyTree]:
        return self._trees(sentences, self._encoded(sentences))

    def states(self, sentences: Sequence[Words]) -> list[np.ndarray]:
        return self._states(sentences, self._encoded(sentences))

    def states_and_trees(self, sentences: Sequence[Words]) -> tuple[list[np.ndarray], list[DependencyTree]]:
        docs = self._encoded(sentences)
        return self._states(sentences, docs), self._trees(sentences, docs)

    @property
    def _parser(self) -> Any:
        return self.nlp.get_pipe(self.settings["components"][-1])

    def _encoded(self, sentences: Sequence[Words]) -> list[Any]:
        """Run the components before the parser, and return a document for each sentence that has words."""
        return list(self.nlp.pipe((self._doc(words) for words in sentences if words), disable=[self._parser.name]))

    def _trees(self, sentences: Sequence[Words], docs: list[Any]) -> list[DependencyTree]:
        parsed = self._parser.pipe(docs, batch_size=self.nlp.batch_size)
        return [_tree(words, next(parsed)) if words else DependencyTree([], [], []) for words in sentences]

    def _states(self, sentences: Sequence[Words], docs: list[Any]) -> list[np.ndarray]:
        """spaCy has no vector for the root, so the mean of the words' vectors stands for the sentence."""
        nothing, vectors = np.zeros((1, self.state_dim), np.float16), self._vectors(docs)
        return [_with_mean(next(vectors)) if words else nothing for words in sentences]

    def _vectors(self, docs: list[Any]) -> Iterator[np.ndarray]:
        """Yield the vectors that the parser reads, whether its encoder is its own or a component before it."""
        encoder = self._parser.model.get_ref("tok2vec").layers[0]
        for batch in import_extra("spacy", "spacy").util.minibatch(docs, self.nlp.batch_size):
            yield from map(encoder.ops.to_numpy, encoder.predict(batch))

    def _doc(self, words: Words) -> Any:
        """Make a document of one sentence, which the parser may not cut into several."""
        doc = words.analysis if isinstance(words, AnalysedWords) else None
        if doc is None or doc.vocab is not self.nlp.vocab:
            doc = import_extra("spacy.tokens", "spacy").Doc(self.nlp.vocab, words=list(words))
        starts = np.full(len(words), -1)
        starts[0] = 1
        return doc.from_array("SENT_START", starts.astype(np.uint64))

    def forget_training(self, copy: Path) -> None:
        """Give the copy random weights. Static word vectors stay, since no treebank went into them."""
        spacy, trained = import_extra("spacy", "spacy"), self.nlp
        if any("transformer" in trained.get_pipe_meta(part).factory for part in trained.pipe_names):
            raise InputError("a spaCy transformer has no untrained form here. Take its hf: model for the control.")
        spacy.util.fix_random_seed(torch.initial_seed())
        fresh = type(trained).from_config(trained.config, vocab=trained.vocab)
        doc = self._doc(["a"])
        examples = [spacy.training.Example(doc, trained(doc.copy()))]
        for part, component in fresh.pipeline:
            if hasattr(component, "model"):
                labels = trained.get_pipe(part).label_data
                component.initialize(lambda: examples, nlp=fresh, **({"labels": labels} if labels else {}))
                component.to_disk(copy / part, exclude=["vocab"])


def _find_pipeline(name: str) -> Path:
    """Find the folder that holds the pipeline's config.cfg. An installed pipeline has it inside its package."""
    package = importlib.util.find_spec(name) if name.isidentifier() else None
    for folder in [Path(name), *map(Path, package.submodule_search_locations or [] if package else [])]:
        for config in [folder / "config.cfg", *sorted(folder.glob(f"{folder.name}-*/config.cfg"))]:
            if config.is_file():
                return config.parent
    raise InputError(
        f"spacy:{name} is neither an installed pipeline nor a folder with a config.cfg. "
        "Install a published one with: python -m spacy download NAME"
    )


def _multiply_with_numpy(nlp: Any) -> None:
    """NumPy's matrix products make the encoder about twice as fast as those that spaCy brings along."""
    ops = import_extra("thinc.api", "spacy").NumpyOps(use_blis=False)
    for _, component in nlp.pipeline:
        for layer in component.model.walk() if hasattr(component, "model") else ():
            if type(layer.ops) is type(ops):  # not on a GPU, or with Apple's own routines
                layer.ops = ops


def _tree(words: Words, doc: Any) -> DependencyTree:
    offsets = doc.to_array("HEAD").astype(np.int64).tolist()
    heads = [number + offset if offset else 0 for number, offset in enumerate(offsets, 1)]
    return DependencyTree(list(words), heads, [token.dep_ or "dep" for token in doc])


def _with_mean(vectors: np.ndarray) -> np.ndarray:
    return np.concatenate([vectors, vectors.mean(0, keepdims=True)]).astype(np.float16)
