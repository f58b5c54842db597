"""Translation models of the `transformers` library: finding their files, and a table for each family."""
