"""The Transformer's options."""

import argparse
from dataclasses import dataclass
from typing import Optional

from fairseq_syntax.model.backbones.base import BackboneConfig
from fairseq_syntax.model.option import Role, option


@dataclass
class TransformerVariants:
    """The variants of the stock Transformer that base models come in."""

    activation_fn: str = option(
        "relu", "use this activation in the feed-forward layers: relu, gelu, gelu_accurate, silu, tanh or linear"
    )
    layernorm_embedding: bool = option(False, "normalize the sum of embeddings and positions")
    no_scale_embedding: bool = option(False, "do not multiply the embeddings by the square root of their size")
    encoder_learned_pos: bool = option(False, "learn the encoder's positions instead of using sinusoids")
    decoder_learned_pos: bool = option(False, "learn the decoder's positions instead of using sinusoids")
    encoder_positions: Optional[int] = option(
        None, "learn this many positions with --encoder-learned-pos (default: --max-source-positions)"
    )
    decoder_positions: Optional[int] = option(
        None, "learn this many positions with --decoder-learned-pos (default: --max-target-positions)"
    )
    no_token_positional_embeddings: bool = option(False, "add no position vectors to the embeddings")
    fairseq_sinusoids: bool = option(
        False, "use exactly the sinusoids of a stock Transformer; --base-model sets this for a stock base"
    )
    encoder_layerdrop: float = option(
        0.0, "skip each encoder layer with this probability in a training step", role=Role.TRAINING
    )
    decoder_layerdrop: float = option(
        0.0, "skip each decoder layer with this probability in a training step", role=Role.TRAINING
    )
    checkpoint_activations: bool = option(
        False, "save memory by running each layer again in the backward pass", role=Role.TRAINING
    )


@dataclass
class PretrainedVariants:
    """What the families of `--base-model hf:NAME` have, and a stock Transformer lacks."""

    rms_norm: bool = option(False, "normalize by the root mean square, without a mean or a bias")
    no_layer_biases: bool = option(False, "give the layers' linear maps no bias")
    gated_feed_forward: bool = option(False, "multiply the feed-forward layers' activations by a second linear map")
    attention_head_dim: Optional[int] = option(
        None, "give each attention head this size (default: the embeddings' size divided by the number of heads)"
    )
    relative_buckets: int = option(
        0, "learn a bias of self-attention for this many ranges of distance between two tokens, as T5 does"
    )
    relative_max_distance: int = option(128, "give all distances from this one on the last of the --relative-buckets")
    share_input_embeddings: bool = option(
        False, "tie the source embeddings to the target embeddings; this needs --joined-dictionary"
    )
    # The rest is set by a base model alone. Spaces separate its tokens, which architectures/frame.py explains.
    pretrained_name: Optional[str] = option(None, argparse.SUPPRESS, role=Role.PATH)  # the hf:NAME that it came from
    tokens_languages: str = option("", argparse.SUPPRESS)  # the source and the target that the next three are for
    tokens_before_source: str = option("", argparse.SUPPRESS)
    tokens_after_source: str = option("", argparse.SUPPRESS)
    tokens_before_target: str = option("", argparse.SUPPRESS)


@dataclass
class TransformerConfig(PretrainedVariants, TransformerVariants, BackboneConfig):
    encoder_layers: int = option(6, "stack this many layers in the encoder")
    decoder_layers: int = option(6, "stack this many layers in the decoder")
    encoder_attention_heads: int = option(8, "use this many attention heads in the encoder")
    decoder_attention_heads: int = option(8, "use this many attention heads in the decoder")
    encoder_ffn_embed_dim: int = option(2048, "set the hidden size of the encoder's feed-forward layers")
    decoder_ffn_embed_dim: int = option(2048, "set the hidden size of the decoder's feed-forward layers")
    encoder_normalize_before: bool = option(False, "normalize before each encoder block instead of after it")
    decoder_normalize_before: bool = option(False, "normalize before each decoder block instead of after it")
    dropout: float = option(0.1, "apply this much dropout to the inputs and to each block's output", role=Role.TRAINING)
    attention_dropout: float = option(0.0, "apply this much dropout to the attention weights", role=Role.TRAINING)
    activation_dropout: float = option(
        0.0, "apply this much dropout inside the feed-forward layers", role=Role.TRAINING
    )
