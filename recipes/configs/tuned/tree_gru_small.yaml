# @package _global_
optimization:
  lr: [0.005]
