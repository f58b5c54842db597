# @package _global_
# Eight epochs of Coursera.
optimization:
  max_update: 4000
