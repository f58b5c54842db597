# @package _global_
# Ten epochs of 1.42 million pairs. The paper gives no number.
optimization:
  max_update: 180000
checkpoint:
  save_interval_updates: 4000
