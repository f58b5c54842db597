# @package _global_
# fairseq's own lstm, with the widths of lstm_baseline_small, and the dropout and rate that won on dev.
model:
  encoder_bidirectional: true
  encoder_embed_dim: 256
  encoder_hidden_size: 256
  decoder_embed_dim: 256
  decoder_hidden_size: 256
  decoder_out_embed_dim: 256
  dropout: 0.1
  decoder_dropout_out: 0.1
optimization:
  lr: [0.005]
