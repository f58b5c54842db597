# @package _global_
# T5 learns faster at a higher rate than is usual for the other families.
optimization:
  lr: [0.001]
