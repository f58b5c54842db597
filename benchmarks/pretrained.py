"""A real pretrained model here and in `transformers`: its scores, its greedy translations and its speed.

python -m benchmarks.pretrained hf:google-t5/t5-small PREFIX -s en -t de [--sentences N] [--speed]
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from fairseq.dataclass.configs import FairseqConfig, GenerationConfig
from omegaconf import OmegaConf

from fairseq_syntax.common.files import read_lines
from fairseq_syntax.common.hugging_face.hub import load_model
from fairseq_syntax.corpus.text.pretrained.languages import prompt_of
from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text
from fairseq_syntax.export.folder import make_task
from fairseq_syntax.syntax.data_bin.prepare import PrepareOptions, prepare
from fairseq_syntax.syntax.data_bin.prepare.texts import text_file

MOST_TOKENS, ROUNDS = 64, 3
Rows = list[list[int]]  # each sentence's tokens, as rows of their model


class Ours:
    def __init__(self, name: Path, data_bin: Path, languages: tuple[str, str], arch: str) -> None:
        self.task, self.rows = make_task(data_bin, languages, [], cpu=True), pretrained_text(name).vocabularies[1].rows
        self.model = self.task.build_model(OmegaConf.create({"_name": arch, "base_model": str(name)}))
        self.model.prepare_for_inference_(FairseqConfig())
        self.task.load_dataset("test")
        self.task.owns_process = True

    def _batch(self, indices: list[int]) -> dict[str, Any]:
        dataset = self.task.dataset("test")
        return dataset.collater([dataset[index] for index in indices])

    def token_scores(self, index: int) -> torch.Tensor:
        batch = self._batch([index])
        return self.model(**batch["net_input"])[0].log_softmax(2).gather(2, batch["target"][..., None]).flatten()

    def translate(self, indices: list[int], beam: int) -> Rows:
        batch, search = self._batch(indices), GenerationConfig(beam=beam, max_len_b=MOST_TOKENS)
        found = self.task.inference_step(self.task.build_generator([self.model], search), [self.model], batch)
        best = dict(zip(batch["id"].tolist(), found, strict=True))
        return [[self.rows[token] for token in best[index][0]["tokens"][:-1]] for index in indices]


class Theirs:
    def __init__(self, name: Path, languages: tuple[str, str], sides: list[list[str]]) -> None:
        text = pretrained_text(name)
        self.model, self.tokenizer, self.prompt = load_model(name), text.tokenizer, prompt_of(text, languages)
        self.sources, self.targets = sides
        # Its own would bring a summarizer's least length, and a ban on repeats.
        self.model.generation_config = type(self.model.generation_config)(
            **{name: getattr(self.tokenizer, name) for name in ("eos_token_id", "pad_token_id")},
            decoder_start_token_id=self.prompt.before_target[0],
            forced_bos_token_id=(self.prompt.before_target[1:] or [None])[0],
        )

    def _inputs(self, indices: list[int]) -> Any:
        lines = [self.prompt.prefix + self.sources[index] for index in indices]
        return self.tokenizer(lines, padding=True, return_tensors="pt")

    def token_scores(self, index: int) -> torch.Tensor:
        opening, end = self.prompt.before_target, self.tokenizer.eos_token_id
        tokens = self.tokenizer(text_target=self.targets[index], add_special_tokens=False).input_ids
        logits = self.model(**self._inputs([index]), decoder_input_ids=torch.tensor([opening + tokens])).logits
        return logits[0, len(opening) - 1 :].log_softmax(1)[range(len(tokens) + 1), [*tokens, end]]

    def translate(self, indices: list[int], beam: int) -> Rows:
        lead, end = len(self.prompt.before_target), self.tokenizer.eos_token_id
        options = {"num_beams": beam, "max_length": lead + MOST_TOKENS} | ({"early_stopping": True} if beam > 1 else {})
        found = self.model.generate(**self._inputs(indices), **options)[:, lead:].tolist()
        return [tokens[: [*tokens, end].index(end)] for tokens in found]


def in_batches(translate: Callable[[list[int], int], Rows], order: list[int], size: int, beam: int) -> Rows:
    return [rows for first in range(0, len(order), size) for rows in translate(order[first : first + size], beam)]


def count_equal(first: Rows, second: Rows) -> int:
    return sum(one == other for one, other in zip(first, second, strict=True))


def compare(ours: Ours, theirs: Theirs, order: list[int], label: str) -> None:
    gaps = [ours.token_scores(index) - theirs.token_scores(index) for index in order]
    greedy = [in_batches(side.translate, order, 16, 1) for side in (ours, theirs)]
    print(
        f"{label}: the largest difference is {max(abs(gap.mean()) for gap in gaps):.1e} in a sentence's score, "
        f"{max(abs(gap.sum()) for gap in gaps):.1e} in its sum and {max(gap.abs().max() for gap in gaps):.1e} in one "
        f"token's. {count_equal(*greedy)} of {len(order)} greedy translations are equal."
    )


def race(ours: Ours, theirs: Theirs, order: list[int], size: int) -> None:
    """Both get the same batches, sorted by length, in turns. Each one's best round counts."""
    seconds: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        found = []
        for side, times in zip((ours, theirs), seconds, strict=True):
            start = time.perf_counter()
            found.append(in_batches(side.translate, order, size, 5))
            times.append(time.perf_counter() - start)
    our_speed, their_speed = (len(order) / min(times) for times in seconds)
    print(
        f"beam 5, batches of {size}: {our_speed:.1f} sentences a second against {their_speed:.1f}, or "
        f"{our_speed / their_speed:.2f} times. {count_equal(*found)} of {len(order)} are equal."
    )


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, metavar="hf:NAME")
    parser.add_argument("prefix", help="read raw text from PREFIX.SOURCE and PREFIX.TARGET")
    parser.add_argument("-s", "--source", required=True)
    parser.add_argument("-t", "--target", required=True)
    parser.add_argument("--sentences", type=int, default=64, help="take this many from the start")
    parser.add_argument("--dependency-parser", type=Path, help="also compare the model with Tree-GRU added")
    parser.add_argument("--speed", action="store_true", help="time the search in place of the comparison")
    args = parser.parse_args()
    logging.disable(logging.INFO)
    languages = (args.source, args.target)
    lines = (islice(read_lines(text_file(args.prefix, language)), args.sentences) for language in languages)
    sides = [[" ".join(line.split()) for _, line in side] for side in lines]
    order = sorted(range(len(sides[0])), key=lambda index: len(sides[0][index]))
    with tempfile.TemporaryDirectory() as folder:
        for language, side in zip(languages, sides, strict=True):
            Path(folder, f"text.{language}").write_text("".join(line + "\n" for line in side), encoding="utf-8")
        options = PrepareOptions(f"{folder}/bin", *languages, testpref=f"{folder}/text", like=args.model)
        options.dependency_parser = args.dependency_parser
        options.layers = ["dependency"] if args.dependency_parser else None
        prepare(options)
        theirs = Theirs(args.model, languages, sides)
        for arch in ["transformer_baseline", *["transformer_tree_gru"] * bool(args.dependency_parser)]:
            ours = Ours(args.model, Path(folder, "bin"), languages, arch)
            if not args.speed:
                compare(ours, theirs, order, arch)
            for size in (32, 1) if args.speed else ():
                race(ours, theirs, order if size > 1 else order[::4], size)


if __name__ == "__main__":
    main()
