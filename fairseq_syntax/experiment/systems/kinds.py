"""The kinds of system, and the layers that a system reads."""

from dataclasses import dataclass

from fairseq_syntax.syntax.data_bin.layers import LAYERS

OPTIONAL_LAYER = "tag_layer"  # the option for a layer that its method can do without
TARGETS_LAYER = "targets_layer"  # the option for the layer of tree targets
UNTRAINED = "untrained"  # the control of states; trees have those of `prepare --control`


def _hyphenated(*parts: object) -> str:
    return "-".join(str(part) for part in parts if part)


@dataclass(frozen=True)
class LayerChoice:
    kind: str
    share: int | None = None  # the percent of the treebank that its parser learns from
    control: str | None = None

    @property
    def parser_kind(self) -> str:
        return LAYERS[self.kind].parser_kind

    @property
    def variant(self) -> str:
        return _hyphenated(self.share and f"share{self.share}", self.control)

    @property
    def parser_variant(self) -> str:
        """The controls of trees are made from the real parser's trees, so they need no parser of their own."""
        return LayerChoice(self.kind, self.share, self.control if self.control == UNTRAINED else None).variant

    def __str__(self) -> str:
        return f"{self.kind}:{self.variant}" if self.variant else self.kind


@dataclass(frozen=True)
class SystemName:
    """A method, and the parts of its variant in the order in which they are written."""

    method: str
    added: bool = False
    targets: bool = False  # tree targets are added to its method
    finetuned: bool = False
    share: int | None = None
    best_tree: str | None = None  # `1best` or `constituency`, both for the constituency parser's best tree
    control: str | None = None

    def __str__(self) -> str:
        share = self.share and f"share{self.share}"
        form = (self.added and "added", self.targets and "targets", self.finetuned and "finetuned")
        return _hyphenated(self.method, *form, share, self.best_tree, self.control)


@dataclass(frozen=True)
class System:
    parts: SystemName
    layers: dict[str, LayerChoice]  # by the method's option that names each
    control: str | None  # the name of the system that has its size and no syntax

    @property
    def name(self) -> str:
        return str(self.parts)

    @property
    def inputs(self) -> dict[str, LayerChoice]:
        """The layers that it also reads to translate."""
        return self.layers


@dataclass(frozen=True)
class NeuralSystem(System):
    """A model that fairseq trains."""

    arch: str
    targets: tuple[str, ...] = ()  # the options of those layers that only training reads

    @property
    def inputs(self) -> dict[str, LayerChoice]:
        return {option: layer for option, layer in self.layers.items() if option not in self.targets}


@dataclass(frozen=True)
class GraftedSystem(NeuralSystem):
    """The baseline, trained on more pairs that are made from the trees. The model itself reads no syntax."""


@dataclass(frozen=True)
class UntouchedSystem(NeuralSystem):
    """The base model as it came. It has one seed and no sweep, since nothing in it is trained."""


@dataclass(frozen=True)
class StatisticalSystem(System):
    """The forest-to-string system, which Travatar runs."""
