"""Whether our search gives fairseq's translations on trained models, and what bfloat16 and int8 cost in BLEU."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sacrebleu
from fairseq import checkpoint_utils, utils
from fairseq.dataclass.configs import FairseqConfig, GenerationConfig
from fairseq.sequence_generator import SequenceGenerator

from benchmarks.tables import table
from fairseq_syntax.common.progress import progress
from fairseq_syntax.common.tensors.hardware import best_device, has_native_bfloat16
from fairseq_syntax.export.folder import make_task
from fairseq_syntax.model.kernels.packing import has_int8_products

BEAM, BATCH_SENTENCES = 5, 64


def decode(data: Path, paths: str, split: str, precision: str, **search: Any) -> tuple[list[str], list[str]]:
    """A split's translations and references, on the CPU and without BPE."""
    checkpoints = utils.split_paths(paths)
    task = make_task(data, (None, None), [Path(path) for path in checkpoints], cpu=True, precision=precision)
    models, _ = checkpoint_utils.load_model_ensemble(checkpoints, task=task)
    for model in models:
        model.prepare_for_inference_(FairseqConfig())
    task.load_dataset(split)
    generator = task.build_generator(models, GenerationConfig(beam=BEAM), **search)
    dataset, words = task.dataset(split), task.target_dictionary
    translations, references = [], []
    for indices in task.get_batch_iterator(dataset, max_sentences=BATCH_SENTENCES).frozen_batches:
        batch = dataset.collater([dataset[index] for index in indices])
        for (best, *_), target in zip(task.inference_step(generator, models, batch), batch["target"], strict=True):
            translations.append(words.string(best["tokens"], "subword_nmt"))
            references.append(words.string(utils.strip_pad(target, words.pad()), "subword_nmt", escape_unk=True))
    return translations, references


def compare_searches(data: Path, paths: str, split: str) -> dict[str, Any]:
    def bleu(translations: list[str]) -> float:
        return sacrebleu.corpus_bleu(translations, [references], tokenize="none", force=True).score

    theirs, references = decode(data, paths, split, "fp32", seq_gen_cls=SequenceGenerator)
    ours, _ = decode(data, paths, split, "fp32")
    same = sum(our == their for our, their in zip(ours, theirs, strict=True))
    row = {"model": paths, "as fairseq's search": f"{same} of {len(ours)}", "BLEU, fp32": f"{bleu(ours):.2f}"}
    for precision, is_fast in (("bf16", has_native_bfloat16), ("int8", has_int8_products)):
        if is_fast(best_device(cpu=True)):
            row[precision] = f"{bleu(decode(data, paths, split, precision)[0]) - bleu(ours):+.2f}"
    return row


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("data_bin", type=Path, metavar="BIN")
    parser.add_argument("models", nargs="+", metavar="A.pt[:B.pt]", help="a checkpoint or an ensemble for each row")
    parser.add_argument("--split", default="valid", help="the split to translate (default: valid)")
    args = parser.parse_args(argv)
    rows = [compare_searches(args.data_bin, paths, args.split) for paths in progress(args.models, "decoding")]
    print(table("search", rows))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    main()
