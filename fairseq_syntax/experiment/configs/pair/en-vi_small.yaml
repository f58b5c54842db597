# @package _global_
# Eight epochs of IWSLT.
optimization:
  max_update: 13000
