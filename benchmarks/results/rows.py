"""A row is one finished run of a recipe. It keeps each sentence's BLEU counts, so intervals need no corpus."""

import base64
import json
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.speed.instruments import hardware
from fairseq_syntax.evaluation.metrics import make_metrics
from fairseq_syntax.evaluation.outputs import read_output, read_text

ROWS = Path(__file__).with_name("rows")
SETTINGS = {
    "model": None,  # all of it
    "task": ["precision"],
    "dataset": ["batch_size"],
    "optimization": ["max_update", "lr", "clip_norm"],
    "optimizer": ["_name", "adam_betas"],
    "lr_scheduler": ["_name", "warmup_updates"],
    "criterion": ["_name", "label_smoothing"],
}
COLUMNS = 11  # the source's words, then sacreBLEU's ten counts
Row = dict[str, Any]


def record(run: Path) -> Path:
    """`run` is WORK/PAIR/CORPUS-SIZE/NAME/SYSTEM/seedN, or …/SYSTEM/ensemble."""
    pair, corpus, name, system, seed = run.absolute().parts[-5:]
    row: Row = {"corpus": corpus, "name": name, "system": system}
    machine = hardware("cpu")
    del machine["threads"]  # those of this process, not of the training
    row |= {"commit": (run / "commit").read_text().strip(), "hardware": machine}
    if seed == "ensemble":
        row["members"] = (run / "members").read_text().split()
    else:
        row |= _training(run)
    row["scores"] = {
        output.stem: _scores(output, run.absolute().parents[2] / "data" / "files", pair.partition("-")[0])
        for output in sorted(run.glob("*.out"), reverse=True)
    }
    path = ROWS / corpus / name / f"{system}.{seed}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "{\n" + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in row.items()) + "\n}\n"
    )
    return path


def _training(run: Path) -> Row:
    checkpoint = torch.load(run / "checkpoint_best.pt")
    cfg, attempts = checkpoint["cfg"], np.loadtxt(run / "seconds", ndmin=2)
    log = (run / "train.log").read_text()
    losses = re.findall(r"valid on 'valid' subset \| loss (\S+)", log)
    timed = len(attempts) >= log.count(" - training on ")  # an attempt that was killed leaves no time
    seconds = {"clock": round(attempts[:, 0].sum()), "processor": round(attempts[:, 1:].sum())}
    return {
        "seed": cfg["common"]["seed"],
        "config": {group: {key: cfg[group][key] for key in keys or cfg[group]} for group, keys in SETTINGS.items()},
        "chosen_update": checkpoint["optimizer_history"][-1]["num_updates"],
        "dev_losses": list(map(float, losses)),
    } | ({"seconds": seconds} if timed else {})


def _scores(output: Path, text: Path, language: str) -> Row:
    source = read_text(source_path := text / f"{output.stem}.{language}", "bpe")
    references = [read_text(path, "bpe") for path in sorted(text.glob(f"{output.stem}.ref*"))]
    translations = read_output(output, source, source_path, "bpe").translations
    metrics = make_metrics(["chrf"], references, "none", lowercase=False, multi_bleu=False)
    counts = [metric.statistics(translations) for metric in metrics]
    table = np.column_stack([[len(line.split()) for line in source], counts[0]])
    packed = base64.b64encode(zlib.compress(table.T.astype("<u2").tobytes(), 9)).decode()
    scores = {m.name: round(float(m.scores(of.sum(0))), 2) for m, of in zip(metrics, counts, strict=True)}
    return {**scores, "signature": metrics[0].signature, "counts": packed}


def counts(row: Row, split: str) -> np.ndarray:
    """[sentences, COLUMNS]"""
    packed = zlib.decompress(base64.b64decode(row["scores"][split]["counts"]))
    return np.frombuffer(packed, "<u2").reshape(COLUMNS, -1).T.astype(np.float64)


def load_rows() -> list[Row]:
    return [json.loads(path.read_text()) for path in sorted(ROWS.glob("*/*/*.json"))]
