"""`stanza:LANGUAGE_OR_FOLDER`: Stanza's dependency trees and its parser's states, or its constituency trees."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import langcodes
import numpy as np
import torch
from torch.nn.utils.rnn import unpack_sequence

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.corpus.text.languages import base_language
from fairseq_syntax.syntax.aligning.cutting import AnalysedWords
from fairseq_syntax.syntax.parsers.batching import Words, in_pieces
from fairseq_syntax.syntax.parsers.outside.base import OutsideParser, Settings, link
from fairseq_syntax.syntax.trees.dependency import DependencyTree, MultiwordToken
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.joining import join_dependency_pieces, join_forest_pieces
from fairseq_syntax.syntax.trees.pruning import rooted_best_tree

PROCESSORS = {"dependency": ["pos", "lemma", "depparse"], "constituency": ["pos", "constituency"]}  # after tokenizing
RESOURCES = "resources.json"  # Stanza's list of its models
Encoded = tuple[np.ndarray, DependencyTree]  # states [1 + words, dim] with the root first, and the arcs if asked for


class StanzaParser(OutsideParser):
    parses_in_pieces = True

    @staticmethod
    def gather(name: str, kind: str, folder: Path) -> Settings:
        pipeline = _find_pipeline(name, kind)
        for part, processor in pipeline.processors.items():
            if (processor.config or {}).get("bert_model"):
                raise InputError(
                    f"the {part} model of stanza:{name} needs {processor.config['bert_model']} from a model hub, so "
                    "a copy of it would not work offline. Use a model without a transformer, or hf: for states."
                )
        paths, options = {}, {}
        for option, value in sorted(pipeline.config.items()):
            if option.endswith("_path"):
                paths[option] = "/".join(Path(value).parts[-2:])
                link(Path(value), folder / paths[option])
            else:
                options[option] = value
        (folder / RESOURCES).write_text("{}")  # the settings name every file
        return {"language": pipeline.lang, "processors": list(pipeline.processors), "paths": paths, "options": options}

    @cached_property
    def pipeline(self) -> Any:
        return _stanza().Pipeline(
            self.settings["language"],
            dir=str(self.folder),
            processors=",".join(self.settings["processors"]),
            allow_unknown_language=True,
            download_method=None,
            logging_level="ERROR",
            device=str(self.device),
            tokenize_no_ssplit=True,
            **self.settings["options"],
            **{option: str(self.folder / path) for option, path in self.settings["paths"].items()},
        )

    def to(self, device: torch.device | str) -> "StanzaParser":
        if torch.device(device) != self.device:
            vars(self).pop("pipeline", None)
        return super().to(device)

    @property
    def layers(self) -> tuple[str, ...]:
        if self.kind == "constituency":
            return ("constituency",)
        trainer = self.pipeline.processors["depparse"].trainer
        has_one_encoder = hasattr(trainer.model, "embed") and not trainer.args.get("reversed")
        return ("states", "dependency") if has_one_encoder else ("dependency",)

    @property
    def state_dim(self) -> int:
        return 2 * self.pipeline.processors["depparse"].trainer.args["hidden_dim"]

    def tokenize(self, texts: list[str]) -> list[Words]:
        documents = self.pipeline.bulk_process(texts, processors="tokenize")
        return [_words([token for part in document.sentences for token in part.tokens]) for document in documents]

    def parse(self, sentences: Sequence[Words], scored: bool = False) -> list[Any]:
        def run(batch: list[Words], _: object) -> list[Any]:
            parsed = zip(batch, self._annotate(batch, PROCESSORS[self.kind]).sentences, strict=True)
            return [(_arcs if self.kind == "dependency" else _phrases)(*pair) for pair in parsed]

        joined: Any = join_dependency_pieces if self.kind == "dependency" else join_forest_pieces
        return [joined(pieces) for pieces in in_pieces(sentences, run)]

    def states(self, sentences: Sequence[Words]) -> list[np.ndarray]:
        return self._states(in_pieces(sentences, lambda batch, _: self._encode(batch, parses=False)))

    def states_and_trees(self, sentences: Sequence[Words]) -> tuple[list[np.ndarray], list[DependencyTree]]:
        found = in_pieces(sentences, lambda batch, _: self._encode(batch, parses=True))
        return self._states(found), [join_dependency_pieces([tree for _, tree in pieces]) for pieces in found]

    def _states(self, encoded: list[list[Encoded]]) -> list[np.ndarray]:
        """Join the states of each sentence's pieces. It gets the root state of its first piece."""
        nothing = np.zeros((1, self.state_dim), np.float16)
        return [
            np.concatenate([*(rows[1:] for rows, _ in pieces), pieces[0][0][:1]]) if pieces else nothing
            for pieces in encoded
        ]

    @torch.no_grad()
    def _encode(self, sentences: list[Words], parses: bool) -> list[Encoded]:
        """Take the states from the top layer of the parser's LSTM, while it parses or by themselves."""
        from stanza.models.common.utils import unsort
        from stanza.models.depparse.data import DataLoader
        from stanza.models.depparse.trainer import unpack_batch

        parser, tagged = self.pipeline.processors["depparse"], self._annotate(sentences, ["pos", "lemma"])
        sizes = (parser.config["batch_size"], parser.config, parser.pretrain)
        batches = DataLoader(tagged, *sizes, vocab=parser.vocab, evaluation=True, sort_during_eval=True)
        model, resolves = parser.trainer.model.eval(), parser.config.get("resolve_head_constraints", True)
        found, outputs = [], []
        with model.parserlstm.register_forward_hook(lambda _, __, output: outputs.append(output[0])):
            for batch in batches:
                inputs, order, word_order, lengths, *rest = unpack_batch(batch, self.device)
                if parses:
                    arcs = parser.trainer.predict(batch, unsort=False, resolve_head_constraints=resolves)
                else:
                    model.embed(*inputs, word_order, lengths, *rest)
                    arcs = [[] for _ in lengths]
                states = [rows.half().cpu().numpy() for rows in unpack_sequence(outputs.pop())]
                found += unsort(list(zip(states, arcs, strict=True)), order)
        return [
            (states, DependencyTree(list(words), [int(head) for head, _ in arcs], [relation for _, relation in arcs]))
            for words, (states, arcs) in zip(sentences, unsort(found, batches.data_orig_idx), strict=True)
        ]

    def _annotate(self, sentences: list[Words], processors: list[str]) -> Any:
        rows = [[{"id": number, "text": word} for number, word in enumerate(words, 1)] for words in sentences]
        return self.pipeline(_stanza().Document(rows), processors=processors)

    def forget_training(self, copy: Path) -> None:
        """Give the copy's parser random weights, and also its tagger, whose tags the parser reads.

        Word vectors, character models and the lemmatizer stay.
        """
        if self.kind != "dependency":
            raise InputError("only a dependency parser has states, and so an untrained control.")
        for part in ("pos", "depparse"):
            processor = self.pipeline.processors[part]
            trained = processor.trainer
            settings = {"enable_gradient_checkpointing": False} | trained.args  # a saved model lacks this key
            fresh = type(trained)(args=settings, vocab=trained.vocab, pretrain=processor.pretrain, device="cpu")
            fresh.save(str(copy / self.settings["paths"][f"{part}_model_path"]))


def _stanza() -> Any:
    return import_extra("stanza", "stanza")


def stanza_language(code: str) -> str:
    """Return Stanza's name for a language. It has its own models for Chinese in traditional characters."""
    known = import_extra("stanza.models.common.constant", "stanza")
    if code.lower() in known.lcode2lang or code.lower() in known.langlower2lcode or base_language(code) == code:
        return code
    if base_language(code) == "zh":
        return "zh-hant" if langcodes.Language.get(code).maximize().script == "Hant" else "zh-hans"
    return base_language(code)


def _find_pipeline(name: str, kind: str) -> Any:
    """Load Stanza's pipeline. A language's default models are downloaded if missing, and a folder is used as it is."""
    stanza, folder = _stanza(), Path(name).absolute()
    where: dict[str, Any] = {"lang": stanza_language(name), "download_method": stanza.DownloadMethod.REUSE_RESOURCES}
    if (folder / RESOURCES).is_file():
        known = json.loads((folder / RESOURCES).read_bytes())
        languages = sorted(path.name for path in folder.iterdir() if path.is_dir() and path.name in known)
        if len(languages) != 1:
            raise InputError(f"{folder} holds {len(languages)} languages. Name the folder of one, inside it.")
        where = {"lang": languages[0], "dir": str(folder), "download_method": None}
    elif folder.is_dir() and (folder.parent / RESOURCES).is_file():
        where = {"lang": folder.name, "dir": str(folder.parent), "download_method": None}
    elif len(Path(name).parts) > 1:
        raise InputError(f"{folder} is no folder of Stanza's models: it has no {RESOURCES} in it or beside it.")
    processors = ["tokenize", *PROCESSORS[kind]]
    try:
        pipeline = stanza.Pipeline(**where, processors=",".join(processors), logging_level="ERROR", use_gpu=False)
    except Exception as error:  # Stanza raises many kinds, for a missing model, a damaged one or no network
        raise InputError(f"stanza:{name} could not be loaded as a {kind} parser: {_first_line(error)}") from None
    if processors[-1] not in pipeline.processors:
        raise InputError(f"stanza:{name} has no {kind} model. Choose another parser.")
    return pipeline


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def _words(tokens: list[Any]) -> AnalysedWords:
    words: list[str] = []
    multiword_tokens = []
    for token in tokens:
        if len(token.words) > 1:
            multiword_tokens.append(MultiwordToken(len(words), len(words) + len(token.words), token.text))
        words += [word.text for word in token.words]
    return AnalysedWords(words, multiword_tokens)


def _arcs(words: Words, sentence: Any) -> DependencyTree:
    return DependencyTree(list(words), [word.head for word in sentence.words], [word.deprel for word in sentence.words])


def _phrases(words: Words, sentence: Any) -> Forest:
    """Convert Stanza's tree without recursion, since a long sentence's tree can be deeper than Python allows."""
    forest, positions = Forest(list(words)), iter(range(len(words)))
    open_phrases: list[tuple[Any, list[int]]] = [(sentence.constituency, [])]  # each with its finished children
    while open_phrases:
        tree, children = open_phrases[-1]
        if not tree.is_preterminal() and len(children) < len(tree.children):
            open_phrases.append((tree.children[len(children)], []))
            continue
        open_phrases.pop()
        node = forest.add_phrase(tree.label, children) if children else forest.add_word(tree.label, next(positions))
        if open_phrases:
            open_phrases[-1][1].append(node)
    return rooted_best_tree(forest)
