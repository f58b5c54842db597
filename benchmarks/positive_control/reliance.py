"""What `fairseq-syntax reliance` finds for models that must use syntax, and for models that cannot."""

import argparse
import logging
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from fairseq.dataclass.configs import GenerationConfig
from fairseq.trainer import Trainer

from benchmarks.positive_control.__main__ import ceiling
from benchmarks.positive_control.runs import attachment_bin, new_word_bin, start, train
from benchmarks.tables import table
from fairseq_syntax.common.progress import progress
from fairseq_syntax.evaluation.reliance.decoding import REAL, decode_with_controls, stored_targets
from fairseq_syntax.evaluation.reliance.scores import LOSS, METRICS, changed_percent, score
from fairseq_syntax.evaluation.scoring.metrics import make_metrics

UPDATES = 2000
TRAINED = (
    ("tree_gru", "paper"),
    ("tree_gru", "added"),
    ("tree_linear", "added"),
    ("syntax_gcn", "added"),
    ("transformer_pascal", "added"),
    ("forest_soa", "paper"),
    ("forest_soa", "added"),
    ("forest_spans", "added"),
)
STILL_ZERO = ("tree_gru", "forest_soa", "lstm_sawr")


class Scores(NamedTuple):
    exact_matches: float  # in percent
    bleu: float
    loss: float
    changed: float  # in percent


def reliance(trainer: Trainer) -> dict[str, Scores]:
    """The model's scores on the validation sentences, with the real syntax and with each control."""
    task = trainer.task
    results = decode_with_controls(task, trainer.model.eval(), "valid", GenerationConfig(beam=1, max_len_b=20))
    metrics = make_metrics(METRICS, [stored_targets(task, "valid")], None, False, False)
    found = {}
    for name, decoded in results.items():
        scores = score(decoded, metrics)
        means = (scores[measure].score.mean for measure in ("Exact", "BLEU", LOSS.name))
        found[name] = Scores(*means, changed_percent(results[REAL], decoded))
    return found


def save_baseline(data: Path, folder: Path) -> Path:
    trainer = train(data, "lstm_baseline", "", UPDATES, ceiling("lstm_baseline")).trainer
    trainer.consolidate_optimizer()  # fairseq saves only after this
    trainer.save_checkpoint(str(path := folder / "baseline.pt"), {})
    return path


def start_from(base: Path, data: Path, arch: str) -> Trainer:
    """The added form on a trained baseline. Before its first update, its addition is zero."""
    return start(data, arch, f"--syntax-form added --base-model {base}", UPDATES)


def rows(model: str, trainer: Trainer) -> list[dict[str, object]]:
    return [{"model": model, "syntax": name, **scores._asdict()} for name, scores in reliance(trainer).items()]


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.positive_control.reliance", description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, found = attachment_bin(Path(folder, "attachments")), []
        for arch, form in progress(TRAINED, "training"):
            trainer = train(data, arch, f"--syntax-form {form}", UPDATES, ceiling(arch)).trainer
            found += rows(f"{arch}, {form}", trainer)
        base = save_baseline(data, Path(folder))
        for arch in STILL_ZERO:
            found += rows(f"{arch}, addition still zero", start_from(base, data, arch))
        print(table("five trees for each sentence", found), flush=True)
        trainer = train(new_word_bin(Path(folder, "new words")), "lstm_sawr", "--syntax-form added", UPDATES).trainer
        print(table("words that only the treebank has", rows("lstm_sawr, added", trainer)))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)  # fairseq's own use of torch
    main()
