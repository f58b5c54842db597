"""The positive control: generated corpora that only syntax can translate. It shows that a method can use syntax."""
