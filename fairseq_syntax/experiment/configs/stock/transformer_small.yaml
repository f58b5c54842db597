# @package _global_
# fairseq's own transformer, with the sizes and the dropout of transformer_baseline_small.
model:
  encoder_embed_dim: 256
  encoder_layers: 3
  encoder_attention_heads: 4
  encoder_ffn_embed_dim: 512
  decoder_embed_dim: 256
  decoder_layers: 3
  decoder_attention_heads: 4
  decoder_ffn_embed_dim: 512
  dropout: 0.1
