# @package _global_
# An experiment divides these tokens among its devices.
task:
  batch_by_text: true
dataset:
  batch_size: null
  max_tokens: 8192
