# @package _global_
# Twelve epochs of Tatoeba.
optimization:
  max_update: 4000
