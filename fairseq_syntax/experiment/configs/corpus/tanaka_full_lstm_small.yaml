# @package _global_
# The dropout that won on this corpus's dev set, with 50,000 pairs.
model:
  dropout: 0.1
