"""A forest-to-string model's description in its folder, and translating with a finished one."""

import json
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import damaged, read_versioned_json, write_atomically
from fairseq_syntax.experiment.forest_to_string.corpus import Forests
from fairseq_syntax.experiment.forest_to_string.decoder import Weights, decode, prepare_input
from fairseq_syntax.experiment.forest_to_string.programs import check_programs
from fairseq_syntax.syntax.data_bin.reading import DataBin

FORMAT_VERSION = 1
DESCRIPTION = "forest-to-string.json"


@dataclass
class Description:
    inputs: str  # a fingerprint of all that the training depends on
    layer: str
    parser: str | None  # the fingerprint of the layer's parser, or None for the user's own annotation
    control: str | None
    in_pieces: bool  # whether the target's words are SentencePiece's pieces
    weights: Weights | None = None  # None until the training has finished
    dev_bleu: float | None = None

    @classmethod
    def load(cls, folder: Path) -> "Description | None":
        if not (folder / DESCRIPTION).exists():
            return None
        content = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
        del content["format_version"]
        try:
            return cls(**content)
        except TypeError:
            raise damaged(folder / DESCRIPTION) from None

    def save(self, folder: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **asdict(self)}
        write_atomically(folder / DESCRIPTION, json.dumps(content, indent=1).encode())


def translate(data_bin: Path, model: Path, split: str, threads: int = 1) -> list[str]:
    """A line for each sentence of the split. An empty sentence gets an empty line."""
    check_programs()
    if (description := Description.load(model)) is None or description.weights is None:
        raise InputError(f"{model} holds no finished model. Make or finish one with `forest-to-string train`.")
    layer = Forests(DataBin.prepared(data_bin), description.layer, split)
    if (layer.spec.parser, layer.spec.control) != (description.parser, description.control):
        raise InputError(
            f"the {description.layer} layer of {data_bin} has another parser or control than the one that {model} "
            "was trained on. Prepare this text with --like and the data-bin of the training."
        )
    forests = list(layer)
    with tempfile.TemporaryDirectory() as folder:
        prepare_input(Path(folder), model, (forest for forest in forests if forest.words), description.in_pieces)
        translations = iter(decode(Path(folder), description.weights, description.in_pieces, threads))
    return [next(translations) if forest.words else "" for forest in forests]
