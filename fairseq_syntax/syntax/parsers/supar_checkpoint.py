"""Converting a parser that supar trained. Its file is a pickle, so opening it runs whatever code it holds."""

from pathlib import Path
from typing import Any

import dill
import supar
import torch
from supar.utils.fn import download
from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.parsers.config import ParserConfig
from fairseq_syntax.syntax.parsers.lexicon import Lexicon
from fairseq_syntax.syntax.parsers.parser import OwnParser
from fairseq_syntax.syntax.parsers.saved_parser import PARSERS, claim_folder, save_parser
from fairseq_syntax.syntax.trees.forest import UNKNOWN_TAG

SUPAR_KINDS = {"biaffine-dependency": "dependency", "crf-constituency": "constituency"}
HELPER_MARK, CHAIN_MARK = "|<>", "::"


def convert_supar_parser(source: str, kind: str, out: Path, trusted: bool, lowercase: bool = False) -> OwnParser:
    """Convert a parser and save it in `out`. `source` is a file, or the name of a parser that supar publishes."""
    if not trusted:
        raise InputError(f"{source} is a pickle, which can run any code. If you trust its source, add --trust-pickle.")
    state = _unpickle(source)
    args, weights = state["args"], state["state_dict"]
    if SUPAR_KINDS.get(state["name"]) != kind:
        wanted = next(name for name, ours in SUPAR_KINDS.items() if ours == kind)
        raise InputError(f"{source} is a {state['name']} parser. `train-parser {kind}` converts only {wanted}.")
    if args.encoder != "lstm" or set(args.feat or ()) - {"char"}:
        raise InputError(
            f"{source} has the encoder {args.encoder} and the features {args.feat}. "
            "Only an LSTM over words and characters can be converted."
        )
    fields = {field.name: field for field in state["transform"].flattened_fields}
    words, word_table = _reorder(fields["words"], _word_table(state))
    ours = {name: weights[theirs] for name, theirs in lstm_names(args.n_lstm_layers).items()}
    ours |= {n.replace("char_embed.", "encoder.pieces."): w for n, w in weights.items() if n.startswith("char_embed.")}
    ours["encoder.words.weight"] = word_table
    characters: list[str] = []
    sizes: dict[str, Any] = {}
    if "chars" in fields:
        characters, ours["encoder.pieces.embed.weight"] = _reorder(fields["chars"], weights["char_embed.embed.weight"])
        sizes = {
            "pieces": "characters",
            "piece_dim": args.n_feat_embed,
            "character_dim": args.n_char_embed,
            "character_hidden_size": args.n_char_hidden,
            "max_characters": fields["chars"].fix_len,
        }
    ours |= {f"model.{name}": weight for name, weight in weights.items() if "_mlp_" in name or "_attn." in name}
    labels: Any
    if kind == "dependency":
        labels = list(fields["rels"].vocab.itos)
        sizes |= {"structure_dim": args.n_arc_mlp, "label_dim": args.n_rel_mlp, "arc_scale": args.get("scale", 0)}
    else:  # without tags, every label may stand on one word as well as on many
        names: list[str] = fields["charts"].vocab.itos
        chains = [[] if name.endswith(HELPER_MARK) else name.split(CHAIN_MARK) for name in names]
        labels = {"word": [[*chain, UNKNOWN_TAG] for chain in chains], "phrase": chains}
        ours["model.label_attn.weight"] = weights["label_attn.weight"].repeat(2, 1, 1)
        sizes |= {"structure_dim": args.n_span_mlp, "label_dim": args.n_label_mlp, "tagged": False}
    config = ParserConfig(
        word_dim=word_table.size(1),
        hidden_size=args.n_lstm_hidden,
        layers=args.n_lstm_layers,
        dropout=args.encoder_dropout,
        lowercase=lowercase,
        caseless_word_ids=fields["words"].lower,
        **sizes,
    )
    parser = PARSERS[kind](Lexicon(config, words, characters), labels)
    parser.load_state_dict(ours)
    claim_folder(out)
    save_parser(parser, out)
    return parser.eval()


def _unpickle(source: str) -> dict[str, Any]:
    path = source
    if not Path(source).is_file():
        if source not in supar.NAME:
            raise InputError(f"{source}: no such file, and no parser that supar publishes. Check the path or name.")
        try:
            path = download(supar.MODEL["github"][source])
        except RuntimeError as error:
            raise InputError(f"{source} could not be downloaded ({error}) Fetch it, and give the file.") from None
    try:
        state = torch.load(path, map_location="cpu", pickle_module=dill, weights_only=False)
        return {key: state[key] for key in ("name", "args", "state_dict", "pretrained", "transform")}
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"{source} does not open as a supar 1.1 parser ({error!r}). Check the file.") from None


def _word_table(state: dict[str, Any]) -> Tensor:
    """Merge the trained and the pretrained embeddings, which supar combines at each step, into one table."""
    weights, pretrained = state["state_dict"], state["pretrained"]
    trained = weights["word_embed.weight"]
    if pretrained is None:
        return trained
    rows = torch.arange(len(pretrained))
    trained = trained[rows.masked_fill(rows >= len(trained), state["args"].unk_index)]
    if "embed_proj.weight" in weights:
        pretrained = pretrained @ weights["embed_proj.weight"].T + weights["embed_proj.bias"]
    same_size = state["args"].n_embed == state["args"].n_pretrained
    return trained + pretrained if same_size else torch.cat([trained, pretrained], 1)


def _reorder(field: Any, table: Tensor) -> tuple[list[str], Tensor]:
    """Return a field's ordinary entries, and its embeddings with our four reserved ids in front."""
    reserved = [field.vocab[name] for name in (field.pad, field.unk, field.bos, field.eos or field.unk)]
    ordinary = [index for index in range(len(field.vocab)) if index not in reserved]
    return [field.vocab.itos[index] for index in ordinary], table[reserved + ordinary]


def lstm_names(layers: int) -> dict[str, str]:
    """Map the name of each of our LSTM weights to supar's. Its cells hold the same weights as one-layer LSTMs."""
    return {
        f"encoder.layers.{layer}.{direction}.{name}_l0": f"encoder.{cells}.{layer}.{name}"
        for layer in range(layers)
        for cells, direction in (("f_cells", "rightward"), ("b_cells", "leftward"))
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    }
