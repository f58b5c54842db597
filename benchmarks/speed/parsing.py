"""Our dependency parser against supar's own `predict`, with the same weights."""

from collections import Counter
from pathlib import Path
from typing import Any

import supar
from supar.models import BiaffineDependencyModel
from supar.utils import Config, Field, RawField, Vocab
from supar.utils.transform import CoNLL

from benchmarks.speed.instruments import in_turns, rates
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_lines
from fairseq_syntax.syntax.parsers.dependency import DependencyParser
from fairseq_syntax.syntax.parsers.lexicon import PAD, UNKNOWN
from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.parsers.supar_checkpoint import lstm_names


def as_supar(parser: DependencyParser) -> Any:
    config = parser.lexicon.config
    if config.pieces != "none":
        raise InputError("supar can only run a parser of words alone. Train one with --size paper.")
    reserved = ["<pad>", "<unk>", "<bos>", "<eos>"]
    words, relations = Field("words", *reserved[:3], lower=config.lowercase), Field("rels")
    words.vocab = Vocab(Counter(parser.lexicon.words), specials=reserved, unk_index=UNKNOWN)
    relations.vocab = Vocab(Counter(parser.labels))
    sizes = {"n_embed": config.word_dim, "n_pretrained": config.word_dim, "n_lstm_hidden": config.hidden_size}
    sizes |= {"n_lstm_layers": config.layers, "n_arc_mlp": config.structure_dim, "n_rel_mlp": config.label_dim}
    model = BiaffineDependencyModel(len(words.vocab), len(relations.vocab), feat=[], **sizes)
    ours = parser.state_dict()
    weights = {theirs: ours[name] for name, theirs in lstm_names(config.layers).items()}
    model.load_state_dict({"word_embed.weight": parser.encoder.words.weight, **weights, **parser.model.state_dict()})
    model.embed = lambda ids, features: model.word_embed(ids)  # its own method crashes without features
    fields = CoNLL(FORM=(words, RawField("texts")), HEAD=Field("arcs", use_vocab=False), DEPREL=relations)
    return supar.BiaffineDependencyParser(Config(encoder="lstm", pad_index=PAD), model.to(words.device), fields)


def compare_parsing(folder: Path, text: Path, device: str, rounds: int) -> list[dict[str, Any]]:
    parser = load_parser(folder, "dependency").to(device)
    peer = as_supar(parser)
    sentences = [words for _, line in read_lines(text) if (words := line.split())]
    results: dict[str, Any] = {}
    work = {
        "supar": lambda: results.update(supar=peer.predict(sentences, verbose=False)),
        "fairseq-syntax": lambda: results.update(ours=parser.parse(sentences)),
    }
    rows = rates(in_turns(work, device, rounds), len(sentences), "sentences/s")
    theirs = [(list(sentence.arcs), list(sentence.rels)) for sentence in results["supar"].sentences]
    same = sum((tree.heads, tree.relations) == other for tree, other in zip(results["ours"], theirs, strict=True))
    return [row | {"sentences": len(sentences), "same trees": same} for row in rows]
