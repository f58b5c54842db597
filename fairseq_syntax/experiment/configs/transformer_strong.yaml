# @package _global_
# A deep and narrow Transformer with much regularization, for a GPU. It suits our architectures and fairseq's own.
defaults:
  - base
  - batches: strong
  - pair: null
model:
  encoder_embed_dim: 256
  encoder_layers: 6
  encoder_attention_heads: 4
  encoder_ffn_embed_dim: 1024
  encoder_normalize_before: true
  decoder_embed_dim: 256
  decoder_layers: 6
  decoder_attention_heads: 4
  decoder_ffn_embed_dim: 1024
  decoder_normalize_before: true
  share_decoder_input_output_embed: true
  dropout: 0.2
  attention_dropout: 0.1
criterion:
  label_smoothing: 0.1
optimizer:
  adam_betas: (0.9,0.98)
  weight_decay: 0.05
optimization:
  lr: [0.002]
  clip_norm: 1
  max_update: ??? # an experiment takes 30 epochs
lr_scheduler:
  _name: polynomial_decay
  warmup_updates: ??? # an experiment takes a fifteenth of the updates
