"""--encoder-embed-path and --decoder-embed-path, on files as users have them."""

import gzip

import pytest
from helpers import fresh_model, generate, make_task, tiny_sizes, train, translations, weights

from fairseq_syntax.common.errors import InputError

VECTORS = "3 4\ndog 1 2 3 4\nnever\u00a0seen 0 0 0 0\nthe -0.5 1e-1 0 8\n"
SAVED = {
    "word2vec": VECTORS,
    "GloVe, which has no header": VECTORS.partition("\n")[2],
    "Windows": "\ufeff" + VECTORS.replace("\n", "\r\n"),
    "fastText's trailing spaces, and empty lines": VECTORS.replace("\n", " \n\n"),
    "tabs": VECTORS.replace(" ", "\t"),
    "an entry of several words": VECTORS + "the end 9 9 9 9\n",
    "an entry whose second word is a number": VECTORS + "the 2000 9 9 9 9\n",
}


def embeddings(data_bin, path):
    task = make_task(data_bin)
    model = fresh_model(task, "lstm_baseline", **tiny_sizes("lstm", 4), encoder_embed_path=str(path))
    return [model.encoder.embed_tokens.weight[task.src_dict.index(word)].tolist() for word in ("dog", "the")]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_gives_its_vectors(data_bin, tmp_path, name, suffix):
    (path := tmp_path / f"vectors{suffix}").write_bytes((gzip.compress if suffix else bytes)(SAVED[name].encode()))
    assert embeddings(data_bin, path) == [[1, 2, 3, 4], pytest.approx([-0.5, 0.1, 0, 8])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 5\ndog 1 2 3 4 5\n", "vectors:2: 'dog' has 5 numbers, but --encoder-embed-dim is 4"),
        ("the 1 2 3 4\ndog 1 2\n", "vectors:2: 'dog' has 2 numbers"),
        ("dog 1 2,5 3 4\n", "vectors:1: '2,5' is no finite number"),
        ("dog 1 nan 3 4\n", "'nan' is no finite number"),
        ("dog 1 1e39 3 4\n", "'1e39' is no finite number"),
        ("Hund 1 2 3 4\n", "has none of the encoder's tokens"),
    ],
)
def test_a_wrong_file_is_named_with_its_line(data_bin, tmp_path, text, message):
    (tmp_path / "vectors").write_text(text)
    with pytest.raises(InputError, match=message):
        embeddings(data_bin, tmp_path / "vectors")


def test_only_the_first_start_needs_the_files(data_bin, tmp_path):
    (vectors := tmp_path / "vectors").write_text(". 1 2 3 4\n")
    flags = ["transformer_sawr", tmp_path, "--encoder-embed-path", vectors, "--decoder-embed-path", vectors, "--lr", 0]
    train(data_bin, *flags, dim=4)
    vectors.unlink()
    path, task = train(data_bin, *flags, dim=4, updates=3), make_task(data_bin)
    for side, dictionary in (("encoder", task.src_dict), ("decoder", task.tgt_dict)):
        assert weights(path)[f"{side}.embed_tokens.weight"][dictionary.index(".")].tolist() == [1, 2, 3, 4]
    assert len(translations(generate(data_bin, path))) == 9
