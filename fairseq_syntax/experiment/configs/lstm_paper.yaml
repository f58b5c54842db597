# @package _global_
# Zhang et al. 2019. The sizes, the dropout and the initialization are the architectures' defaults.
defaults:
  - base
  - pair: null
  - stock: null
model:
  rnn_cell: gru
criterion:
  label_smoothing: 0.0
optimization:
  lr: [0.0005]
  clip_norm: 5
lr_scheduler:
  _name: fixed
