# @package _global_
# Twenty epochs of 100,000 pairs. The paper gives no number.
optimization:
  max_update: 25000
