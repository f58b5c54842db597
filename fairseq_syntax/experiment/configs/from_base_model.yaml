# @package _global_
# Further updates for a trained model, which brings its own sizes and dropout. The schedule won on dev for a small base.
defaults:
  - base
  - pair: null
model: {}
criterion:
  label_smoothing: 0.1
optimizer:
  adam_betas: (0.9,0.98)
optimization:
  lr: [0.001]
  clip_norm: 5
  max_update: ??? # an experiment takes a quarter of those that a new model gets
lr_scheduler:
  _name: polynomial_decay
  warmup_updates: ??? # an experiment takes 16% of the updates
