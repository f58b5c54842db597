# @package _global_
# Further updates for a trained model at size paper, whose large models need a lower rate.
optimization:
  lr: [0.0003]
lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 500
