"""Which layers an experiment needs, and where the parser of each comes from."""

from enum import Enum, auto
from pathlib import Path

from fairseq_syntax.data.layers import LAYERS
from fairseq_syntax.data.manifest import kind_of
from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.stages.data import Corpus
from fairseq_syntax.experiment.systems import OPTIONAL_LAYER, System
from fairseq_syntax.parsing.outside import LIBRARIES
from fairseq_syntax.parsing.saved_parser import DESCRIPTION

ANNOTATION_SUFFIX = {"dependency": "conllu", "constituency": "ptb", "forest": "forest"}


class Origin(Enum):
    """Where the parser of a layer comes from."""

    ANNOTATION = auto()  # there is none, since the corpus has its own trees
    GIVEN = auto()
    UNTRAINED_COPY = auto()  # of the given one
    TREEBANK = auto()
    STUDENT = auto()  # it learns a given parser's trees of the corpus


def possible_layers(experiment: Experiment) -> list[str]:
    """In the order in which they are prepared."""
    layers = {layer for system in experiment.systems for layer in system.layers.values()}
    return sorted(layers, key=lambda layer: (list(LAYERS).index(kind_of(layer)), layer))


def layers_of(experiment: Experiment, system: System) -> dict[str, str]:
    """Those that it reads, which leaves out an optional layer of tags where no brackets are to be had."""
    options = experiment.options
    has_brackets = options.treebanks or options.default_treebanks or options.constituency_parser
    if OPTIONAL_LAYER in system.layers and not (has_brackets or Corpus(experiment).has_annotation("ptb")):
        return {field: layer for field, layer in system.layers.items() if field != OPTIONAL_LAYER}
    return system.layers


def needed_layers(experiment: Experiment) -> list[str]:
    read = {layer for system in experiment.systems for layer in layers_of(experiment, system).values()}
    return [layer for layer in possible_layers(experiment) if layer in read]


def parser_variant(layer: str) -> str:
    """`untrained` or `shareN`. The controls of trees are made from the real parser's, so they have no variant."""
    variant = layer.partition(":")[2]
    return variant if variant.startswith(("untrained", "share")) else ""


def origin_of(experiment: Experiment, layer: str) -> Origin:
    options, kind = experiment.options, kind_of(layer)
    given: str = getattr(options, f"{LAYERS[kind].parser_kind}_parser")
    variant = parser_variant(layer)
    if variant == "untrained" and given and not options.parser_encoder:
        return Origin.UNTRAINED_COPY
    if not variant:
        if given and _gives(given, kind):
            return Origin.GIVEN
        if not options.treebanks and Corpus(experiment).has_annotation(ANNOTATION_SUFFIX.get(kind, "")):
            return Origin.ANNOTATION
        teacher = teacher_kind(options) if LAYERS[kind].parser_kind == "constituency" else None
        # A pair's own treebank yields to another library's parser, but not to one of ours.
        is_outside = teacher and library_of(getattr(options, f"{teacher}_parser"))
        if teacher and not options.treebanks and (is_outside or not options.default_treebanks):
            return Origin.STUDENT
    if options.treebanks or options.default_treebanks:
        return Origin.TREEBANK
    if variant.startswith("share"):
        raise InputError(f"the layer {layer} needs a parser that is trained on part of a treebank. Give --treebanks.")
    raise InputError(
        f"the {kind} layer needs a parser. Give --dependency-parser, such as spacy:en_core_web_sm, or --treebanks."
    )


def library_of(name: str) -> str | None:
    """spacy, stanza or hf, or None for a folder."""
    library = name.partition(":")[0]
    return library if ":" in name and library in LIBRARIES and not Path(name, DESCRIPTION).exists() else None


def _gives(name: str, kind: str) -> bool:
    """An encoder has only states, and only our own parser has forests."""
    library = library_of(name)
    return kind == "states" if library == "hf" else not (library and kind == "forest")


def teacher_kind(options: ExperimentOptions) -> str | None:
    """The kind of the given parser whose trees a constituency parser of ours can learn."""
    given = {kind: getattr(options, f"{kind}_parser") for kind in ("constituency", "dependency")}
    return next((kind for kind, name in given.items() if name and _gives(name, kind)), None)
