"""From raw text to a translator's tokens and back: language codes, tokenizers, subwords and tags."""
