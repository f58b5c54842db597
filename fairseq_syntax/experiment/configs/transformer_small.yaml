# @package _global_
defaults:
  - base
  - pair: null
model:
  share_decoder_input_output_embed: true
  encoder_normalize_before: true
  decoder_normalize_before: true
criterion:
  label_smoothing: 0.1
optimizer:
  adam_betas: (0.9,0.98)
optimization:
  lr: [0.002]
  clip_norm: 5
  max_update: ??? # an experiment takes 8 epochs
lr_scheduler:
  _name: polynomial_decay
  warmup_updates: ??? # an experiment takes 10% of the updates
