"""A parser on disk: a folder with a JSON file, and with our weights or another library's files."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import damaged, fingerprint_files, read_versioned_json, write_atomically
from fairseq_syntax.syntax.parsers.config import ParserConfig
from fairseq_syntax.syntax.parsers.constituency import ConstituencyParser
from fairseq_syntax.syntax.parsers.dependency import DependencyParser
from fairseq_syntax.syntax.parsers.interface import Parser
from fairseq_syntax.syntax.parsers.lexicon import Lexicon
from fairseq_syntax.syntax.parsers.outside import LIBRARIES
from fairseq_syntax.syntax.parsers.parser import OwnParser
from fairseq_syntax.syntax.parsers.pretrained import SubwordLexicon

FORMAT_VERSION = 2
DESCRIPTION, WEIGHTS = "parser.json", "weights.safetensors"
TRAINING_STATE = "training-state.pt"  # this file exists only until training ends
PARSERS: dict[str, type[DependencyParser | ConstituencyParser]] = {
    parser.kind: parser for parser in (DependencyParser, ConstituencyParser)
}


def claim_folder(folder: Path) -> None:
    """Make the folder for a new parser, before the work on it starts."""
    if (folder / DESCRIPTION).exists():
        raise InputError(f"{folder} holds a parser already. Delete it, or give another --out.")
    folder.mkdir(parents=True, exist_ok=True)


def save_parser(parser: OwnParser, folder: Path) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "kind": parser.kind,
        "config": asdict(parser.lexicon.config),
        "labels": parser.labels,
        "words": parser.lexicon.words,
        "pieces": parser.lexicon.pieces,
    }
    if isinstance(parser.lexicon, SubwordLexicon):
        description["pretrained"] = parser.lexicon.pretrained
    weights = {name: weight.cpu().contiguous().clone() for name, weight in parser.state_dict().items()}
    write_atomically(folder / WEIGHTS, safetensors.torch.save(weights))
    write_atomically(folder / DESCRIPTION, json.dumps(description, ensure_ascii=False).encode())


def load_parser(folder: Path, kind: str | None = None) -> Parser:
    """Load the parser in `folder`, on the CPU and in eval mode. It must be of `kind`, if that is given."""
    if folder.is_file():
        fix = "If it is a supar checkpoint, convert it with `fairseq-syntax train-parser KIND --from-supar FILE`."
        raise InputError(f"{folder}: a parser is a folder, not a file. {fix}")
    if (folder / TRAINING_STATE).exists() and not (folder / DESCRIPTION).exists():
        raise InputError(f"{folder} holds a parser whose training has not ended. Repeat its `train-parser` command.")
    for name in parser_files(folder):
        if not (folder / name).is_file():
            raise _missing(folder / name)
    description = read_description(folder)
    try:
        parser = _outside_parser(folder, description) if "library" in description else _own_parser(folder, description)
    except (LookupError, TypeError, ValueError):
        raise damaged(folder / DESCRIPTION) from None
    if kind not in (None, parser.kind):
        raise InputError(f"{folder} is a {parser.kind} parser. This needs a {kind} parser.")
    return parser


def read_description(folder: Path) -> dict[str, Any]:
    return read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)


def _own_parser(folder: Path, description: dict[str, Any]) -> OwnParser:
    parts = ParserConfig(**description["config"]), description["words"], description["pieces"]
    lexicon = SubwordLexicon(*parts, description["pretrained"]) if "pretrained" in description else Lexicon(*parts)
    parser = PARSERS[description["kind"]](lexicon, description["labels"])
    try:
        parser.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (safetensors.SafetensorError, RuntimeError):
        raise InputError(f"{folder / WEIGHTS} is damaged, or another parser's. Copy the folder again.") from None
    return parser.eval()


def _outside_parser(folder: Path, description: dict[str, Any]) -> Parser:
    return LIBRARIES[description["library"]](folder, description["kind"], description["settings"])


def _missing(path: Path) -> InputError:
    return InputError(f"{path}: no such file. Name a folder that `fairseq-syntax train-parser` wrote.")


def check_gives(parser: Parser, layer: str, name: str) -> None:
    if layer not in parser.layers:
        advice = {
            "forest": "Forests come from a parser of `fairseq-syntax train-parser constituency`.",
            "states": "States come from a dependency parser or an hf: encoder.",
        }
        problem = f"{name} gives only {' and '.join(parser.layers)}, not {layer}."
        raise InputError(f"{problem} {advice.get(layer, 'Name another parser.')}")


def parser_files(folder: Path) -> list[str]:
    """List the names of a parser's files. An outside parser lists its own, which must lie inside its folder."""
    if not (folder / DESCRIPTION).is_file():
        raise _missing(folder / DESCRIPTION)
    names = read_description(folder).get("files", [WEIGHTS])
    if not isinstance(names, list) or not all(isinstance(name, str) and _stays_inside(name) for name in names):
        raise damaged(folder / DESCRIPTION)
    return [DESCRIPTION, *names]


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def fingerprint_parser(folder: Path) -> str:
    return fingerprint_files(*(folder / name for name in parser_files(folder)))


def copy_parser(folder: Path, destination: Path) -> None:
    for name in parser_files(folder):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, destination / name)
