# @package _global_
# Further updates for a pretrained model, which brings its own sizes and dropout.
defaults:
  - base
  - pair: null
model: {}
# With these batches, a model of 600 million weights fits a card of 24 GB. An experiment divides them among its devices.
task:
  batch_by_text: true
dataset:
  batch_size: null
  max_tokens: 2048
criterion:
  label_smoothing: 0.1
optimizer:
  adam_betas: (0.9,0.98)
optimization:
  lr: [0.0001]
  clip_norm: 1
  max_update: ??? # an experiment takes a quarter of those that a new model gets
lr_scheduler:
  _name: polynomial_decay
  warmup_updates: ??? # an experiment takes a tenth of the updates
