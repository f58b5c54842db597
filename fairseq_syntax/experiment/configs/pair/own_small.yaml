# @package _global_
# Eight epochs of 50,000 pairs. Fit it to your corpus with --updates.
optimization:
  max_update: 5000
