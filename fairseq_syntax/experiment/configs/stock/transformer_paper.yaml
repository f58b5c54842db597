# @package _global_
# fairseq's own transformer, with the sizes and the dropout of transformer_baseline.
model:
  encoder_embed_dim: 512
  encoder_layers: 6
  encoder_attention_heads: 8
  encoder_ffn_embed_dim: 2048
  decoder_embed_dim: 512
  decoder_layers: 6
  decoder_attention_heads: 8
  decoder_ffn_embed_dim: 2048
  dropout: 0.1
