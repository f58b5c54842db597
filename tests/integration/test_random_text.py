"""Random text through parsing, alignment, storage, filtering and batching."""

import conllu
import nltk
import numpy as np
from helpers import PAIR, make_task, syntax, write_pair
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from strategies import TRAPS, dependency_trees

from fairseq_syntax.model.batches.dataset import SyntaxDataset
from fairseq_syntax.model.method import Feed
from fairseq_syntax.syntax.data_bin.records import unpack_strings
from fairseq_syntax.syntax.parsers.parse_file import parse_text
from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.tree_files.brackets import BRACKET_ESCAPES, format_brackets
from fairseq_syntax.syntax.tree_files.conllu import format_conllu
from fairseq_syntax.syntax.tree_files.egret import format_forest
from fairseq_syntax.syntax.tree_files.formats import READERS
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.pruning import Pruning

SPACES = st.sampled_from([" ", "  ", "\t", "\u00a0", "\r", "\x85", "\u2028"])
ANY_WORD = st.sampled_from([*TRAPS, "\\", "a\\", "\\)", "-NONE-", "1-2", "*", "<pad>"]) | st.text(
    st.characters(codec="utf-8", exclude_categories=["Z", "Cc"], exclude_characters="\ufeff@&"), min_size=1, max_size=4
)


@st.composite
def annotated_lines(draw):
    """A tree, or None for an empty line, and its characters cut into other words and subwords."""
    if not draw(st.integers(0, 4)):
        return None, draw(st.just("") | SPACES)
    tree = draw(dependency_trees())
    *characters, last = "".join(tree.words)
    return tree, "".join(character + draw(st.sampled_from(["", "", "@@ "]) | SPACES) for character in characters) + last


class Records(Feed):
    def collate(self, records, width):
        return {"records": records}


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(annotated_lines(), min_size=1, max_size=20), st.integers(1, 60), st.integers(3, 30), st.integers(1, 3))
def test_every_sentence_comes_out_with_its_own_annotation(tmp_path_factory, monkeypatch, lines, chunk, longest, shards):
    monkeypatch.setattr("fairseq_syntax.syntax.parsers.batching.CHUNK_WORDS", chunk)
    folder = tmp_path_factory.mktemp("random")
    prefix, trees = write_pair(folder / "x", [line for _, line in lines]), [tree for tree, _ in lines if tree]
    phrases = [to_constituency(tree) for tree in trees]
    files = {
        "conllu": [format_conllu(tree, 1) for tree in trees],
        "ptb": [format_brackets(tree) + "\n" for tree in phrases],
        "forest": [format_forest(tree, 1) for tree in phrases],
    }
    for suffix, records in files.items():
        (folder / f"x.en.{suffix}").write_text("".join(records), encoding="utf-8")
    names = ["dependency", "constituency", "forest"]
    syntax("prepare", *PAIR, "--trainpref", prefix, "--layers", ",".join(names), "--destdir", folder / "bin")
    syntax("check", folder / "bin")

    task = make_task(folder / "bin")
    task.feeds = {name: Records(task.data_bin.layer(name, names)) for name in names}
    task.load_dataset("train")
    assert isinstance(dataset := task.dataset("train"), SyntaxDataset)
    options = {"max_positions": (longest, 9), "ignore_invalid_inputs": True, "disable_iterator_cache": True}
    expected, seen = [n for n, (_, line) in enumerate(lines) if len(line.split()) < longest], []
    for shard in range(shards if expected else 0):
        batches = task.get_batch_iterator(dataset, max_tokens=40, num_shards=shards, shard_id=shard, **options)
        for batch in filter(None, batches.next_epoch_itr(shuffle=True)):
            layers = [layer["records"] for layer in batch["net_input"]["syntax"].values()]
            for source, target, *records in zip(
                batch["net_input"]["src_tokens"], batch["target"], *layers, strict=True
            ):
                seen.append(int(task.tgt_dict.string(target).split()[1]))  # the target is "line N"
                tree, line = lines[seen[-1]]
                assert task.src_dict.string(source[source.ne(task.src_dict.pad())]).split() == line.split()
                assert records[0]["heads"].tolist() == (tree.heads if tree else [])
                for record in records:
                    assert unpack_strings(record["words"]) == (tree.words if tree else [])
                    assert len(record["token_words"]) == len(line.split())
                    assert np.array_equal(*(np.unique(r["nodes"][:, 1:], axis=0) for r in (record, records[0])))
    assert sorted(seen) == expected


def test_whatever_parse_writes_reads_back(dependency_parser, constituency_parser, tmp_path):
    parsers = {"conllu": load_parser(dependency_parser)} | dict.fromkeys(
        ("ptb", "forest"), load_parser(constituency_parser)
    )

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.lists(ANY_WORD, max_size=6), min_size=1, max_size=8))
    def check(sentences):
        write_pair(tmp_path / "x", [" ".join(words) for words in sentences])
        written = {}
        for kind, parser in parsers.items():
            written[kind] = "".join(parse_text(parser, tmp_path / "x.en", kind, "bpe", Pruning(3)))
            (tmp_path / kind).write_text(written[kind], encoding="utf-8")
            assert [record.words for _, record in READERS[kind](tmp_path / kind)] == sentences
        assert [[token["form"] for token in tokens] for tokens in conllu.parse(written["conllu"])] == sentences
        escapes = {ord(bracket): name for name, bracket in BRACKET_ESCAPES.items() if bracket in "()"}
        leaves = [nltk.Tree.fromstring(line).leaves() for line in written["ptb"].split("\n")[:-1]]
        assert leaves == [[word.translate(escapes) for word in words] for words in sentences]

    check()
