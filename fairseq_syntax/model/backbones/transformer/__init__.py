"""The Transformer (Vaswani et al. 2017) on torch's fused attention."""

from torch import Tensor, nn

from fairseq_syntax.model.backbones.base import Backbone
from fairseq_syntax.model.backbones.transformer.config import TransformerConfig
from fairseq_syntax.model.backbones.transformer.halves import TransformerDecoder, TransformerEncoder
from fairseq_syntax.model.backbones.transformer.layers import TransformerLayer


def initialize(model: nn.Module, embeddings: list[Tensor]) -> None:
    """Give the token embeddings unit variance once they are scaled, as label embeddings have.

    The layers' linear maps get Xavier's initialization.
    """
    for weight in embeddings:
        nn.init.normal_(weight, std=weight.size(1) ** -0.5)
    for layer in model.modules():
        for linear in layer.modules() if isinstance(layer, TransformerLayer) else ():
            if isinstance(linear, nn.Linear):
                nn.init.xavier_uniform_(linear.weight)
                if linear.bias is not None:
                    nn.init.zeros_(linear.bias)


TRANSFORMER = Backbone(
    TransformerConfig,
    {
        "encoder_embed_dim": 256,
        "decoder_embed_dim": 256,
        "encoder_layers": 3,
        "decoder_layers": 3,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 4,
        "encoder_ffn_embed_dim": 512,
        "decoder_ffn_embed_dim": 512,
    },
    TransformerEncoder,
    TransformerDecoder,
    initialize,
)
