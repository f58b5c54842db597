"""Linguistic input features (Sennrich and Haddow 2016): each token's relation, place in its word, and tag.

The three embeddings are joined to the token's, so they add to the width. There are no lemmas and no morphology.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import Role, option
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.syntax.data_bin.records import UNKNOWN_LABEL, Record, pad_rows, token_words

PLACES = ("whole", "begin", "end", "inside")


class RelationBatch(TypedDict):
    relations: Tensor  # [batch, tokens]
    places: Tensor  # [batch, tokens], as indices into PLACES


class Relations(Feed[RelationBatch]):
    def collate(self, records: list[Record], width: int) -> RelationBatch:
        relations, places = [], []
        for record in records:
            words = token_words(record)
            relations.append(np.append(record["relations"], UNKNOWN_LABEL)[words])
            # Whether each token is in the same word as the token before it.
            joined = np.concatenate([[False], words[1:] == words[:-1], [False]])
            places.append(joined[1:] + 2 * joined[:-1])
        return {"relations": pad_rows(relations, width), "places": pad_rows(places, width)}


class TagBatch(TypedDict):
    tags: Tensor  # [batch, tokens]


class WordTags(Feed[TagBatch]):
    def collate(self, records: list[Record], width: int) -> TagBatch:
        rows = []
        for record in records:
            # Children are stored first, so a word's first node is its tag.
            _, tags = np.unique(record["nodes"][:, 1], return_index=True)
            rows.append(np.append(record["nodes"][tags, 0], UNKNOWN_LABEL)[token_words(record)])
        return {"tags": pad_rows(rows, width)}


class SyntaxFactors(Method[RelationBatch, *tuple[TagBatch, ...]]):
    @dataclass
    class Config:
        syntax_layer: str = option("dependency", "read the dependency trees from this layer")
        tag_layer: str = option(
            "auto",
            "take the tags from this constituency layer; none uses no tags, and auto uses the layer named constituency"
            " if there is one",
            role=Role.LAYER,
            placeholder="none",
        )
        factor_embed_dim: int = option(16, "set the size of each factor's embeddings")

    enriches_tokens = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.feeds = [Relations(source.layer(config.syntax_layer, ["dependency"]))]
        name = config.tag_layer
        if name == "auto":
            name = self.resolved["tag_layer"] = "constituency" if source.has_layer("constituency") else "none"
        self.feeds += [] if name == "none" else [WordTags(source.layer(name, ["constituency"]))]
        dim = config.factor_embed_dim
        self.relations = LabelEmbedding(self.feeds[0].layer.labels, dim)
        self.places = nn.Embedding(len(PLACES), dim)
        # Without a tag layer every token has the unknown tag, so training can go on with real tags later.
        self.tags = LabelEmbedding(() if name == "none" else self.feeds[1].layer.labels, dim)
        self.output_dim += 3 * dim

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: RelationBatch, *tagged: TagBatch) -> EncoderInput:
        tags = tagged[0]["tags"] if tagged else torch.full_like(batch["places"], UNKNOWN_LABEL)
        factors = self.relations(batch["relations"]), self.places(batch["places"]), self.tags(tags)
        return EncoderInput(torch.cat([embeddings, *factors], 2), lengths)
