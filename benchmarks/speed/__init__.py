"""Training, decoding and parsing speed, against stock fairseq and supar."""
