# @package _global_
# fairseq's own lstm, with the widths and dropout of lstm_baseline.
model:
  encoder_bidirectional: true
  encoder_embed_dim: 512
  encoder_hidden_size: 1024
  decoder_embed_dim: 512
  decoder_hidden_size: 1024
  decoder_out_embed_dim: 512
  dropout: 0.0
  decoder_dropout_out: 0.5
