"""Preparing the two corpora, and training and scoring one model on either."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from fairseq.dataclass.configs import GenerationConfig
from fairseq.logging import metrics
from fairseq.trainer import Trainer

from benchmarks.positive_control import attachments, new_words
from benchmarks.speed.contenders import ours
from fairseq_syntax.syntax.data_bin.prepare import PrepareOptions, prepare
from fairseq_syntax.syntax.parsers.training import ParserTrainingOptions, read_treebanks, train_parser

WIDTH, BATCH = 64, 40
ROUND = 50  # updates between two scores
SIZES = {
    "lstm": f"--encoder-hidden-size {WIDTH} --decoder-hidden-size {WIDTH} --decoder-out-embed-dim {WIDTH} "
    "--decoder-dropout-out 0 --lr 0.008",
    "transformer": f"--encoder-layers 2 --decoder-layers 2 --encoder-ffn-embed-dim {2 * WIDTH} --decoder-ffn-embed-dim "
    f"{2 * WIDTH} --encoder-normalize-before --decoder-normalize-before --lr 0.002",
}


def text_options(folder: Path) -> dict[str, str]:
    splits = {f"{split}pref": str(folder / split) for split in ("train", "valid")}
    return {"destdir": str(folder / "bin"), "source_lang": "en", "target_lang": "xx", **splits}


def prepare_states(folder: Path, treebank: Path, layer: str, epochs: int, least_count: int = 0) -> None:
    """A source word that occurs less often than `least_count` is <unk> to the translator."""
    trees = read_treebanks("dependency", [treebank])
    parser = folder / layer.replace(":", "-")
    train_parser("dependency", trees, trees[:100], parser, ParserTrainingOptions("small", epochs=epochs))
    prepare(PrepareOptions(**text_options(folder), layers=[layer], dependency_parser=parser, thresholdsrc=least_count))


def attachment_bin(folder: Path, sentences: int = 400) -> Path:
    """With states too, for the combined methods. They are the same for all trees of a sentence."""
    attachments.write_corpus(folder, {"train": sentences, "valid": sentences // 10})
    prepare(PrepareOptions(**text_options(folder), layers=["dependency", "constituency", "forest"]))
    prepare_states(folder, folder / "train.en.conllu", "states", epochs=1)
    return folder / "bin"


def new_word_bin(folder: Path) -> Path:
    new_words.write_corpus(folder, {"treebank": 3000, "train": 1400, "valid": 240})
    # A rare word occurs 5 times, and a frequent one 75 times.
    prepare_states(folder, folder / "treebank.en.conllu", "states", epochs=3, least_count=20)
    prepare_states(folder, folder / "treebank.en.conllu", "states:untrained", epochs=0)
    return folder / "bin"


class Result(NamedTuple):
    exact_matches: float  # in percent of the validation sentences
    updates: int
    trainer: Trainer


def start(data: Path, arch: str, flags: str, most_updates: int) -> Trainer:
    """A trainer before its first update, with both splits loaded."""
    backbone = "transformer" if arch.startswith("transformer") else "lstm"
    sizes = f"--encoder-embed-dim {WIDTH} --decoder-embed-dim {WIDTH} --dropout 0 {SIZES[backbone]}"
    schedule = f"--lr-scheduler polynomial_decay --warmup-updates {ROUND} --total-num-update {most_updates}"
    trainer = ours(f"{arch}_small", f"{sizes} {schedule} --adam-betas (0.9,0.98) {flags}").trainer(data, "cpu")
    trainer.task.load_dataset("valid")
    return trainer


def update(trainer: Trainer, batch: np.ndarray) -> None:
    """One update on the training sentences with these indices."""
    training = trainer.task.dataset("train")
    with metrics.aggregate("train_inner"):
        trainer.train_step([training.collater([training[index] for index in batch])])


def train(data: Path, arch: str, flags: str, most_updates: int, ceiling: float = 100) -> Result:
    """Train a model from nothing, until it reaches its ceiling or has had all its updates."""
    trainer = start(data, arch, flags, most_updates)
    training, generator = trainer.task.dataset("train"), np.random.default_rng(1)
    while True:
        for batch in generator.integers(len(training), size=(ROUND, BATCH)):
            update(trainer, batch)
        result = Result(_exact_matches(trainer), trainer.get_num_updates(), trainer)
        if result.exact_matches >= ceiling or result.updates >= most_updates:
            return result


def _exact_matches(trainer: Trainer) -> float:
    task, models, dataset = trainer.task, [trainer.model.eval()], trainer.task.dataset("valid")
    sample = dataset.collater([dataset[index] for index in range(len(dataset))])
    search = GenerationConfig(beam=1, max_len_b=sample["target"].size(1))
    hypotheses = task.inference_step(task.build_generator(models, search), models, sample)
    pairs = zip(hypotheses, sample["target"].tolist(), strict=True)  # all translations are equally long
    return 100 * sum(best["tokens"].tolist() == target for (best,), target in pairs) / len(dataset)
