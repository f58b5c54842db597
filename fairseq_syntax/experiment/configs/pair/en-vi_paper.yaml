# @package _global_
# Twenty epochs of 133,000 pairs. The paper gives no number.
optimization:
  max_update: 33000
