# @package _global_
# Eight epochs of Coursera, or twelve of Tatoeba.
optimization:
  max_update: 4000
