"""Turns span and label scores into 1-best trees, and into packed forests with exact posteriors.

- Trees are binarized to the left with one helper label, unary chains are collapsed, and a tag is the innermost label
  of its word. A treebank root with several children gets the label X, as do the words of a parser without tags.
- A binary tree scores the sum over its spans of s_span + log_softmax(s_label). One-word spans choose among the labels
  that end in a tag, and wider ones among the others. The root may not be a helper.
- A node is a span with the rest of its unary chain. S::VP gives an S over a VP, which is shared with a plain VP.
- A hyperedge's posterior is the probability that a tree of the whole chart has its head with exactly its tails. A
  node's hyperedges are ordered by falling score, and then by their tails' spans and labels.
"""
