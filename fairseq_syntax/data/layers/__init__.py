"""The kinds of layer. Each says where its annotation comes from and which arrays hold it."""

from fairseq_syntax.data.layers.base import Layer
from fairseq_syntax.data.layers.dependency import DependencyLayer
from fairseq_syntax.data.layers.phrases import ConstituencyLayer, ForestLayer
from fairseq_syntax.data.layers.states import StatesLayer

LAYERS: dict[str, type[Layer]] = {
    "states": StatesLayer,
    "dependency": DependencyLayer,
    "constituency": ConstituencyLayer,
    "forest": ForestLayer,
}
