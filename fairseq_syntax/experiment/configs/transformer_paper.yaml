# @package _global_
# Zhang et al. 2019 give only the sizes, which are the architectures' defaults. The schedule is the usual one.
defaults:
  - base
  - pair: null
model:
  share_decoder_input_output_embed: true
criterion:
  label_smoothing: 0.1
optimizer:
  adam_betas: (0.9,0.98)
optimization:
  lr: [0.0005]
  clip_norm: 5
lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 4000
