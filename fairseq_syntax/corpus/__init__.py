"""From a corpus as its owner ships it to clean tokens."""
