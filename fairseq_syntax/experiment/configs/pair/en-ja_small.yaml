# @package _global_
# Eight epochs of 50,000 pairs of Tanaka.
optimization:
  max_update: 5000
