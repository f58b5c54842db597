# @package _global_
# Further updates for a trained model, which brings its own sizes and dropout. The schedule is a starting point.
defaults:
  - base
  - pair: null
model: {}
criterion:
  label_smoothing: 0.1
optimizer:
  adam_betas: (0.9,0.98)
optimization:
  lr: [0.0003]
  clip_norm: 5
lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 500
