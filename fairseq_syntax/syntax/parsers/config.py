"""The shape of a parser, and how each size trains."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParserConfig:
    """The settings of a parser's network, which are stored with the parser."""

    pieces: str = "none"  # what is read of a word beside its id: none, affixes or characters
    word_dim: int = 100
    piece_dim: int = 0
    hidden_size: int = 400  # per direction
    layers: int = 3
    structure_dim: int = 500  # the size of the arc or span scorer
    label_dim: int = 100
    dropout: float = 0.33
    lowercase: bool = False
    caseless_word_ids: bool = False  # the pieces still show the case
    # Only converted supar parsers read characters, scale their arc scores or lack tags.
    character_dim: int = 0
    character_hidden_size: int = 0
    max_characters: int = 0
    arc_scale: float = 0.0
    tagged: bool = True


@dataclass(frozen=True)
class Size:
    config: ParserConfig
    epochs: int
    batch_words: int
    learning_rate: float
    encoder_share: float = 1  # the encoder's rate, as a share of `learning_rate`


SIZES = {
    "paper": Size(ParserConfig(), epochs=60, batch_words=5000, learning_rate=2e-3),
    "small": Size(
        ParserConfig(
            pieces="affixes",
            piece_dim=100,
            hidden_size=200,
            layers=2,
            structure_dim=200,
            label_dim=64,
            dropout=0.25,
            caseless_word_ids=True,
        ),
        epochs=12,
        batch_words=1000,
        learning_rate=3e-3,
    ),
}
# These settings apply with --encoder, whose model gives the hidden size.
PRETRAINED = Size(ParserConfig(dropout=0.1), epochs=4, batch_words=1000, learning_rate=2e-3, encoder_share=0.05)
