"""A row is one finished run of an experiment. It keeps each sentence's statistics, so intervals need no corpus."""

import base64
import json
import lzma
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.instruments import hardware
from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.common.tensors.hardware import best_device
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS, load_pipelines
from fairseq_syntax.evaluation.choosing.files import BEST, CHOICE, read_checkpoint, updates_of
from fairseq_syntax.evaluation.inputs.outputs import read_output, read_text
from fairseq_syntax.evaluation.scoring.bleu_tokenizers import bleu_tokenizer
from fairseq_syntax.evaluation.scoring.metrics import Metric, make_metrics
from fairseq_syntax.experiment.running.steps import DONE

ROWS = Path(__file__).with_name("rows")
SETTINGS = {
    "model": None,  # all of it
    "task": ["precision"],
    "dataset": ["batch_size", "max_tokens"],
    "optimization": ["max_update", "lr", "clip_norm"],
    "optimizer": ["_name", "adam_betas"],
    "lr_scheduler": ["_name", "warmup_updates"],
    "criterion": ["_name", "label_smoothing"],
}
DEV = "valid"
WORDS, WITHOUT_SYNTAX = "words", "BLEU without syntax"  # the two things that a row has of a sentence beside its metrics
Row = dict[str, Any]


def record(run: Path, replace: bool = False) -> Path:
    """`run` is WORK/PAIR/CORPUS-SIZE/NAME/SYSTEM/FOLDER, where FOLDER is a seed's, a trial's or an ensemble's.

    A run that has decoded only the dev set is a trial. A system can have many of those, but only one run for each
    seed that has decoded a test set. With `replace`, this run takes the place of such a run.
    """
    run = run.resolve()
    pair, corpus, name, system, folder = run.parts[-5:]
    seed, _, key = folder.partition("@")
    row: Row = {"corpus": corpus, "name": name, "system": system, "key": key}
    machine = hardware(best_device().type)
    del machine["threads"]  # those of this process, not of the training
    row |= {"commit": (run / "commit").read_text().strip(), "hardware": machine}
    if seed == "ensemble":
        row["members"] = (run / "members").read_text().split()
    else:
        row |= {"seed": int(seed.removeprefix("seed"))} | _training(run)
    row |= _choice(run)
    outputs = _outputs(run)
    is_trial = list(outputs) == [DEV]
    text = run.parents[2] / "data" / "files"
    row["scores"] = {
        split: _scores(output, text / f"{split}.{pair.partition('-')[0]}", is_trial)
        for split, output in outputs.items()
    }
    trial, final = (ROWS / corpus / name / f"{system}.{stem}.json" for stem in (folder, seed))
    if not (is_trial or replace) and final.exists() and json.loads(final.read_text())["key"] != key:
        raise SystemExit(f"{final} is of another model, which has decoded the test set too. --replace overwrites it.")
    trial.unlink(missing_ok=True)
    return write(trial if is_trial else final, row)


def write(path: Path, row: Row) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in row.items())
    replace_file(path, "{\n" + ",\n".join(lines) + "\n}\n")
    return path


def _outputs(run: Path) -> dict[str, Path]:
    """Each set's translations, the dev set's first. A sweep's trial has no link to its own."""
    found = {path.parent.name.partition("@")[0]: path for path in run.glob("outputs/*/translations.out")}
    found |= {path.stem: path.resolve() for path in run.glob("*.out")}
    return {split: found[split] for split in sorted(found, key=lambda split: (split != DEV, split))}


def _training(run: Path) -> Row:
    attempts, log = np.loadtxt(run / "seconds", ndmin=2), (run / "train.log").read_text()
    timed = len(attempts) >= log.count(" - training on ")  # an attempt that was killed leaves no time
    seconds = {"clock": round(attempts[:, 0].sum()), "processor": round(attempts[:, 1:].sum())}
    row: Row = {"seconds": seconds} if timed else {}
    if not (run / BEST).exists():  # the statistical system
        return row
    checkpoint = read_checkpoint(run / BEST)
    config = {group: checkpoint["cfg"][group] for group in SETTINGS}
    config["model"] = {key: _without_folder(value) for key, value in config["model"].items()}
    return row | {
        "config": {
            group: {key: config[group][key] for key in keys or config[group]} for group, keys in SETTINGS.items()
        },
        "chosen_update": updates_of(checkpoint),
        "dev_losses": list(map(float, re.findall(r"valid on 'valid' subset \| loss (\S+)", log))),
    }


def _choice(run: Path) -> Row:
    """The checkpoint and the search that the dev set chose, and each candidate's best BLEU there."""
    if not (run / CHOICE).exists():
        return {}
    choice = json.loads((run / CHOICE).read_bytes())
    scores = {each["checkpoint"]: round(max(each["bleu_by_lenpen"].values()), 2) for each in choice["candidates"]}
    return {"choice": {name: choice[name] for name in ("checkpoint", "updates", "search")} | {"candidates": scores}}


def _without_folder(value: Any) -> Any:
    """A base model's path is of no use on another machine."""
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def _scores(output: Path, source_path: Path, is_trial: bool) -> Row:
    """A row is scored on the target's words, or as plain text if no tokenizer has cut that."""
    target = load_pipelines(source_path.with_name(TEXT_SETTINGS))[1]
    subwords, is_uncut = target.subwords, target.tokenizer == "none" and target.subwords == "sentencepiece"
    source = read_text(source_path, subwords)
    references = [read_text(path, subwords) for path in sorted(source_path.parent.glob(f"{source_path.stem}.ref*"))]
    tokenizer = bleu_tokenizer(target.language) if is_uncut else "none"
    metrics = make_metrics(["ribes", "exact"], references, tokenizer, lowercase=False, multi_bleu=False)
    translations = read_output(output, source, source_path, subwords).translations
    measured: list[tuple[str, Metric, Sequence[str]]] = [(metric.name, metric, translations) for metric in metrics]
    if (control := output.with_name("control.out")).exists():
        if json.loads(control.resolve().with_name(DONE).read_bytes()).get("text") and not is_uncut:
            raise SystemExit(f"{control} is detokenized. Repeat the experiment with --bleu-tokenizer none.")
        measured.append((WITHOUT_SYNTAX, metrics[0], read_output(control, source, source_path, subwords).translations))
    scores: Row = {"signature": metrics[0].signature}
    sentences = {WORDS: np.array([[len(line.split())] for line in source])}
    for name, metric, lines in measured:
        sentences[name] = metric.statistics(lines).round()  # only RIBES has fractions, which average out
        scores[name] = round(float(metric.scores(sentences[name].sum(0))), 2)
    return scores if is_trial else scores | {"sentences": {name: pack(of) for name, of in sentences.items()}}


def pack(table: np.ndarray) -> list:
    """[sentences, columns] of whole numbers. Each column is stored less the one before, which packs well."""
    steps = np.diff(table, axis=1, prepend=0).T.astype("<i2")
    return [len(table), base64.b64encode(lzma.compress(steps.tobytes())).decode()]


def statistics(row: Row, splits: Sequence[str], name: str) -> np.ndarray:
    """What `pack` was given, for these sets one after another: [sentences, columns]."""
    tables = []
    for split in splits:
        sentences, packed = row["scores"][split]["sentences"][name]
        steps = np.frombuffer(lzma.decompress(base64.b64decode(packed)), "<i2").reshape(-1, sentences)
        tables.append(steps.T.cumsum(1))
    return np.concatenate(tables).astype(np.float64)


def load_rows(folder: str = "*/*") -> list[Row]:
    """`folder` is CORPUS-SIZE/NAME."""
    return [json.loads(path.read_text()) for path in sorted(ROWS.glob(f"{folder}/*.json"))]
