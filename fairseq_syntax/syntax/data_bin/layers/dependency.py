"""Dependency trees, with their depths and their conversion worked out once."""

import numpy as np

from fairseq_syntax.syntax.data_bin.layers.base import Layer, integers
from fairseq_syntax.syntax.data_bin.layers.phrases import node_rows, nodes_fit
from fairseq_syntax.syntax.data_bin.records import Record, unpack_strings
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree, depths


class DependencyLayer(Layer):
    parser_kind = "dependency"
    formats = ("conllu",)
    bytes_per_word = 70

    def adopt(self, annotation: DependencyTree | None) -> DependencyTree:
        return annotation or DependencyTree([], [], [])

    def encode(self, annotation: DependencyTree) -> Record:
        return {
            "heads": integers(annotation.heads),
            "relations": integers([self.label_id(relation) for relation in annotation.relations]),
            "depths": integers(depths(annotation.heads)),
            "nodes": node_rows(to_constituency(annotation), self),
        }

    def decode(self, record: Record) -> DependencyTree:
        relations = [self.label_name(label) for label in record["relations"].tolist()]
        return DependencyTree(unpack_strings(record["words"]), record["heads"].tolist(), relations)

    def is_well_formed(self, record: Record) -> bool:
        heads, words = record["heads"], len(record["word_tokens"])
        if {len(record[name]) for name in ("heads", "relations", "depths")} != {words}:
            return False
        in_range = self.has_known_labels(record["relations"]) and ((heads >= 0) & (heads <= words)).all()
        # Each word one level below its head rules out cycles.
        rooted = in_range and (np.append(0, record["depths"])[heads] + 1 == record["depths"]).all()
        return bool(rooted) and nodes_fit(record, self)
