"""The kinds of layer. Each says where its annotation comes from and which arrays hold it."""

from fairseq_syntax.syntax.data_bin.layers.base import Layer
from fairseq_syntax.syntax.data_bin.layers.dependency import DependencyLayer
from fairseq_syntax.syntax.data_bin.layers.phrases import ConstituencyLayer, ForestLayer
from fairseq_syntax.syntax.data_bin.layers.states import StatesLayer

LAYERS: dict[str, type[Layer]] = {
    "states": StatesLayer,
    "dependency": DependencyLayer,
    "constituency": ConstituencyLayer,
    "forest": ForestLayer,
}
