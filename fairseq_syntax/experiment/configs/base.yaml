# @package _global_
# What every system shares: the fastest path, and the same sentences in each update.
common:
  user_dir: fairseq_syntax
  log_format: simple
  log_interval: 100
task:
  _name: syntax_translation
  data: ???
  precision: auto
dataset:
  batch_size: 80
  required_batch_size_multiple: 1
criterion:
  _name: fused_label_smoothed_cross_entropy
optimizer:
  _name: fused_adam
# The last checkpoints are kept until the training ends, for their mean.
checkpoint:
  keep_last_epochs: 4
  keep_interval_updates: 4
