# @package _global_
# Eight epochs of a million pairs. Fit it to your corpus with --updates.
optimization:
  max_update: 100000
checkpoint:
  save_interval_updates: 4000
