import pytest
from helpers import AWKWARD
from hypothesis import given
from hypothesis import strategies as st

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_lines
from fairseq_syntax.corpus.text.words import split_sentence
from fairseq_syntax.syntax.aligning.alignment import TextMismatchError, align
from fairseq_syntax.syntax.aligning.matching import AnnotationFile
from fairseq_syntax.syntax.trees.dependency import MultiwordToken


@pytest.mark.parametrize(
    ("line", "scheme", "words", "owners"),
    [
        ("a let@@ t@@ er", "bpe", ["a", "letter"], [0, 1, 1, 1]),
        ("me @@ home or@@", "bpe", ["me", "@@", "home", "or@@"], [0, 1, 2, 3]),
        ("it &ap@@ os;s &amp;lt;", "bpe", ["it", "'s", "&lt;"], [0, 1, 1, 2]),
        ("a@@ b", "none", ["a@@", "b"], [0, 1]),
        ("▁a ▁let ter ▁ ( x", "sentencepiece", ["a", "letter", "(x"], [0, 1, 1, 2, 2, 2]),
        ("▁ ▁a ▁", "sentencepiece", ["a", "▁"], [0, 0, 1]),
        (" \t", "bpe", [], []),
        ("", "sentencepiece", [], []),
    ],
)
def test_tokens_join_into_words(line, scheme, words, owners):
    sentence = split_sentence(line, scheme)
    assert (sentence.words, sentence.token_words) == (words, owners)


def test_awkward_sentences_have_their_stated_words():
    counts = [len(split_sentence(line).words) for _, line in read_lines(AWKWARD / "sentences.en")]
    assert len(counts) == 16
    assert [counts[line - 1] for line in (2, 7, 8, 10, 13)] == [0, 5, 8, 7, 422]


def test_only_a_newline_ends_a_line(tmp_path):
    (tmp_path / "text").write_bytes("\ufeffa\rb\r\nc\x85d\u2028e\n\nf".encode())
    assert list(read_lines(tmp_path / "text")) == [(1, "a\rb"), (2, "c\x85d\u2028e"), (3, ""), (4, "f")]


def test_other_encodings_are_refused_with_their_line(tmp_path):
    (tmp_path / "text").write_bytes("a\ncafé\n".encode("latin-1"))
    with pytest.raises(InputError, match="text:2: this line is not UTF-8"):
        list(read_lines(tmp_path / "text"))


def test_awkward_text_aligns_with_its_trees():
    file = AnnotationFile(AWKWARD / "trees.conllu", "trees.en")
    alignments = [file.take(split_sentence(line))[1] for _, line in read_lines(AWKWARD / "trees.en")]
    file.finish()
    owners = [" ".join(str(word + 1) for word in alignment.token_words) for alignment in alignments]
    assert owners == ["1 2 3 4 5", "1 2 2 3 4 5 6 6 6 7", "1 2 3 4", "1"]
    assert alignments[2].word_tokens == [(0, 1), (0, 2), (2, 3), (3, 4), (3, 4)]  # Do n't tag # _


@pytest.mark.parametrize(
    ("line", "owners", "spans"),
    [
        ("gas dalla al x", [0, 1, 3, 5], [(0, 1), (1, 2), (1, 2), (2, 3), (2, 3), (3, 4)]),
        ("gas da la al x", [0, 1, 2, 3, 5], [(0, 1), (1, 2), (2, 3), (3, 4), (3, 4), (4, 5)]),
        ("gas dalla al l x", [0, 1, 3, 4, 5], [(0, 1), (1, 2), (1, 2), (2, 3), (3, 4), (4, 5)]),
    ],
)
def test_a_multiword_token_matches_in_either_form(line, owners, spans):
    multiword = [MultiwordToken(1, 3, "dalla"), MultiwordToken(3, 5, "al")]
    alignment = align(split_sentence(line), ["Gas", "da", "la", "al", "l", "x"], multiword)
    assert (alignment.token_words, alignment.word_tokens) == (owners, spans)


def test_escapes_match_however_they_are_split():
    alignment = align(split_sentence("( it &ap@@ os;@@ s STRASSE"), ["-LRB-", "it'", "s", "straße"])
    assert alignment.token_words == [0, 1, 1, 1, 2, 3]
    assert alignment.word_tokens == [(0, 1), (1, 4), (4, 5), (5, 6)]


@pytest.mark.parametrize(
    ("line", "message"),
    [("a c", 'word 2: "b" against "c"'), ("a", '"b" against the end of the line'), ("a b c", 'its end against "c"')],
)
def test_a_mismatch_says_where(line, message):
    with pytest.raises(TextMismatchError, match=message):
        align(split_sentence(line), ["a", "b"])


@given(st.data(), st.text("abc東é", min_size=1, max_size=12))
def test_any_two_splits_of_a_text_align_by_overlap(data, text):
    def ranges():
        fences = sorted({0, len(text), *data.draw(st.sets(st.integers(0, len(text))))})
        return list(zip(fences, fences[1:], strict=False))

    tokens, words = ranges(), ranges()
    alignment = align(split_sentence(" ".join(text[a:b] for a, b in tokens)), [text[a:b].upper() for a, b in words])
    assert all(
        words[word][0] <= start < words[word][1] for word, (start, _) in zip(alignment.token_words, tokens, strict=True)
    )
    for (start, end), span in zip(words, alignment.word_tokens, strict=True):
        assert list(range(*span)) == [index for index, (a, b) in enumerate(tokens) if a < end and start < b]


@pytest.mark.parametrize(
    ("lines", "records", "parsed"),
    [
        (["", "a", "", "b", ""], "(X a) (X b)", [None, True, None, True, None]),
        (["", "a", "", "b", ""], "(()) (X a) (ROOT) (X b) (())", [None, True, None, True, None]),
        (["", "a", "b"], "(()) (X b)", [None, False, True]),
        (["", "a", "b"], "(()) (()) (X b)", [None, False, True]),
        (["a", "a", "b"], "(()) (X a) (())", [False, True, False]),
    ],
)
def test_empty_lines_and_failed_parses_keep_their_places(tmp_path, lines, records, parsed):
    (tmp_path / "trees").write_text(records)
    file = AnnotationFile(tmp_path / "trees", "text")
    trees = [file.take(split_sentence(line))[0] for line in lines]
    file.finish()
    assert [tree and bool(tree.edges) for tree in trees] == parsed
    assert [" ".join(tree.words) if tree else "" for tree in trees] == lines


def test_other_text_after_an_empty_line_is_a_mismatch(tmp_path):
    (tmp_path / "trees").write_text("(ROOT)\n(X cat)\n")
    file = AnnotationFile(tmp_path / "trees", "text")
    with pytest.raises(InputError, match="trees:2: sentence 2 is not the text of text:2"):
        for line in ("", "dog"):
            file.take(split_sentence(line))
        file.finish()
