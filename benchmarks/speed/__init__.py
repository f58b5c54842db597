"""Training, decoding and parsing speed, against stock fairseq, CTranslate2 and supar."""
