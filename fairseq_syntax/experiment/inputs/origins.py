"""Which layers an experiment needs, and where the parser of each comes from."""

from dataclasses import replace
from enum import Enum, auto

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.inputs.corpus import CorpusFiles
from fairseq_syntax.experiment.names import ParserName
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.systems.kinds import OPTIONAL_LAYER, UNTRAINED, LayerChoice, System
from fairseq_syntax.syntax.data_bin.layers import LAYERS

ANNOTATION_FORMAT = {"dependency": "conllu", "constituency": "ptb", "forest": "forest"}


class ParserOrigin(Enum):
    """Where the parser of a layer comes from."""

    ANNOTATION = auto()  # there is none, since the corpus has its own trees
    GIVEN = auto()
    UNTRAINED_COPY = auto()  # of the given one
    TREEBANK = auto()
    STUDENT = auto()  # it learns a given parser's trees of the corpus


def possible_layers(experiment: Experiment) -> list[LayerChoice]:
    """In the order in which they are prepared."""
    layers = {layer for system in experiment.systems for layer in system.layers.values()}
    return sorted(layers, key=lambda layer: (list(LAYERS).index(layer.kind), layer.variant))


def layers_of(experiment: Experiment, system: System) -> dict[str, LayerChoice]:
    """Those that it reads, which leaves out an optional layer of tags where no brackets are to be had."""
    options = experiment.options
    has_brackets = options.treebanks or options.default_treebanks or options.constituency_parser
    if OPTIONAL_LAYER in system.layers and not (has_brackets or "ptb" in CorpusFiles(experiment).annotation("train")):
        return {option: layer for option, layer in system.layers.items() if option != OPTIONAL_LAYER}
    return system.layers


def needed_layers(experiment: Experiment) -> list[LayerChoice]:
    read = {layer for system in experiment.systems for layer in layers_of(experiment, system).values()}
    return [layer for layer in possible_layers(experiment) if layer in read]


def is_train_only(experiment: Experiment, layer: LayerChoice) -> bool:
    """A corpus may bring trees for its training text alone, if no system reads them to translate."""
    if any(layer in system.inputs.values() for system in experiment.systems):
        return False
    corpus = CorpusFiles(experiment)
    lacks_some = any(ANNOTATION_FORMAT.get(layer.kind) not in corpus.annotation(name) for name in corpus.splits)
    return lacks_some and origin_of(experiment, layer) is ParserOrigin.ANNOTATION


def origin_of(experiment: Experiment, layer: LayerChoice) -> ParserOrigin:
    """A control's follows from that of the real layer, so that the two cannot come from different parsers."""
    if layer.control:
        real = origin_of(experiment, replace(layer, control=None))
        return ParserOrigin.UNTRAINED_COPY if (real, layer.control) == (ParserOrigin.GIVEN, UNTRAINED) else real
    options = experiment.options
    if not layer.share:
        if _gives(options.parser(layer.parser_kind), layer.kind):
            return ParserOrigin.GIVEN
        if not options.treebanks and ANNOTATION_FORMAT.get(layer.kind) in CorpusFiles(experiment).annotation("train"):
            return ParserOrigin.ANNOTATION
        teacher = teacher_kind(options) if layer.parser_kind == "constituency" else None
        # A pair's own treebank yields to another library's parser, but not to one of ours.
        is_outside = teacher and (name := options.parser(teacher)) and name.library
        if teacher and not options.treebanks and (is_outside or not options.default_treebanks):
            return ParserOrigin.STUDENT
    if options.treebanks or options.default_treebanks:
        return ParserOrigin.TREEBANK
    if layer.share:
        raise InputError(f"the layer {layer} needs a parser that is trained on part of a treebank. Give --treebanks.")
    raise InputError(
        f"the {layer.kind} layer needs a parser. "
        "Give --dependency-parser, such as spacy:en_core_web_sm, or --treebanks."
    )


def _gives(parser: ParserName | None, kind: str) -> bool:
    """An encoder has only states, and only our own parser has forests."""
    if parser is None:
        return False
    return kind == "states" if parser.library == "hf" else not (parser.library and kind == "forest")


def teacher_kind(options: ExperimentOptions) -> str | None:
    """The kind of the given parser whose trees a constituency parser of ours can learn."""
    return next((kind for kind in ("constituency", "dependency") if _gives(options.parser(kind), kind)), None)
