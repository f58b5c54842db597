# @package _global_
# T5's weights are about ten times as large as the other families', so Adam needs steps that much larger.
optimization:
  lr: [0.001]
