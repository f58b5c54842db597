"""Trees and forests as plain data. This needs neither torch nor fairseq."""
