"""What an experiment's models are trained on and scored against: the corpus, the parsers and the data-bin."""
