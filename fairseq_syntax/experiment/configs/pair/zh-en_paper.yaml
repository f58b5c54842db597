# @package _global_
# Ten epochs of 1.25 million pairs. The paper gives no number.
optimization:
  max_update: 160000
checkpoint:
  save_interval_updates: 4000
