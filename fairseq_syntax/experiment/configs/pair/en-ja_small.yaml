# @package _global_
# Eight epochs of Tanaka.
optimization:
  max_update: 5000
