"""The import hook is in every process, so fairseq's own translation tasks must train and decode with it."""

import pytest
from helpers import PAIR, as_flags, fairseq, rows, tiny_sizes, training_flags, write_lines

LINES = ["a b c d", "b c d e a"]
SIZES = as_flags(tiny_sizes("transformer"))
PAIRS = ["--lang-pairs", "en-xx,en-yy", "--decoder-langtok"]
CONVOLUTIONS = ["--encoder-layers", "[(16, 3)] * 2", "--decoder-layers", "[(16, 3)] * 2"]  # fairseq evaluates these
NOISE = ["--criterion", "nat_loss", "--noise", "random_mask"]
# For each task, the flags of the model, those of the task, and those of decoding.
TASKS = {
    "translation": (["fconv", *CONVOLUTIONS, "--encoder-embed-dim", 16, "--decoder-embed-dim", 16], PAIR, []),
    "multilingual_translation": (["multilingual_transformer", *SIZES], PAIRS, PAIR),
    "translation_multi_simple_epoch": (["transformer", *SIZES], PAIRS, PAIR),
    "translation_lev": (["cmlm_transformer", *SIZES, *NOISE], PAIR, ["--beam", 1, "--iter-decode-max-iter", 2]),
}


@pytest.fixture(scope="module")
def two_pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for language in ("en", "xx", "yy"):
        write_lines(folder / f"text.{language}", LINES)
    dictionary = write_lines(folder / "dictionary", [f"{word} 1" for word in "abcde"])
    splits = [f"--{split}pref={folder / 'text'}" for split in ("train", "valid", "test")]
    for target in ("xx", "yy"):
        dictionaries = ["--srcdict", dictionary, "--tgtdict", dictionary]
        fairseq("preprocess", "-s", "en", "-t", target, *splits, *dictionaries, "--destdir", folder / "bin")
    return folder / "bin"


@pytest.mark.parametrize("task", TASKS)
def test_a_stock_task_trains_and_decodes(two_pairs, tmp_path, task):
    model, shared, decoding = TASKS[task]
    fairseq("train", two_pairs, "--task", task, *shared, "--arch", *model, *training_flags(tmp_path, 1))
    checkpoint = ["--path", tmp_path / "checkpoint_last.pt", "--max-len-b", 5, "--num-workers", 0]
    output = fairseq("generate", two_pairs, "--task", task, *shared, *decoding, *checkpoint)
    assert rows(output, "S") == [[line] for line in LINES] and len(rows(output, "H")) == len(LINES)
