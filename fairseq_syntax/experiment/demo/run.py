"""The demo's commands. Each is printed and then run as a user would run it."""

import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import sacrebleu

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.demo.grammar import write_corpus

MARKER = "GENERATED"
SIZES = {"treebank": 800, "treebank-dev": 100, "train": 3000, "valid": 100, "test": 200}
# The demo uses the Transformer, which learns to attend in a few hundred updates. Recurrent models need thousands.
METHODS = ("baseline", "sawr", "tree_gru", "forest_soa")
HYBRID = METHODS[1:]
PLUGIN = "bin --user-dir fairseq_syntax --task syntax_translation"
TRAINING = (
    "--encoder-embed-dim 64 --encoder-ffn-embed-dim 128 --encoder-layers 1 --decoder-embed-dim 64 "
    "--decoder-ffn-embed-dim 128 --decoder-layers 2 --dropout 0 --batch-size 32 --optimizer fused_adam "
    "--adam-betas '(0.9,0.98)' --criterion fused_label_smoothed_cross_entropy --lr 0.005 --clip-norm 1 "
    "--lr-scheduler polynomial_decay --warmup-updates 30 --total-num-update 300 --max-update 300 "
    "--no-epoch-checkpoints --num-workers 0"
)
SAMPLES = 3


def run_demo(out: Path) -> None:
    _start_afresh(out)
    write_corpus(out / "data", SIZES)
    _say(f"The data in {out / 'data'} is generated: a toy English and an invented language. Logs go to {out / 'logs'}.")
    _say(f"$ cd {shlex.quote(str(out))}")
    for kind in ("dependency", "constituency"):
        treebanks = "--train data/treebank.en.conllu --dev data/treebank-dev.en.conllu"
        _say(_run(f"fairseq-syntax train-parser {kind} {treebanks} --epochs 2 --out {kind}-parser", out, kind).strip())
    text = "-s en -t xx --trainpref data/train --validpref data/valid --testpref data/test --destdir bin"
    parsers = "--dependency-parser dependency-parser --constituency-parser constituency-parser"
    _say(_run(f"fairseq-syntax prepare {text} --layers states,dependency,forest {parsers}", out, "prepare").strip())

    translations = {}
    for name in METHODS:
        model = f"--arch transformer_{name}_small --save-dir {name}"
        _run(f"fairseq-train {PLUGIN} {model} {TRAINING}", out, f"train-{name}")
        translations[name] = _translate(name, (name,), out)
    translations["hybrid"] = _translate("hybrid", HYBRID, out)

    sources, references = ((out / "data" / f"test.{language}").read_text().splitlines() for language in ("en", "xx"))
    for index in range(SAMPLES):
        print(f"\n{'source':11} {sources[index]}\n{'reference':11} {references[index]}")
        for name, lines in translations.items():
            print(f"{name:11} {lines[index]}")
    print(f"\nBLEU on {len(sources)} generated test sentences. It shows that all parts work, not that syntax helps.")
    metric = sacrebleu.BLEU(tokenize="none", force=True)
    for name, lines in translations.items():
        print(f"{name:11} {metric.corpus_score(lines, [references]).score:5.1f}")
    print(f"The hybrid is the ensemble of {', '.join(HYBRID)}. sacreBLEU: {metric.get_signature()}")


def _start_afresh(out: Path) -> None:
    """Remove what an earlier demo made, or fairseq would resume its checkpoints."""
    if out.exists() and any(out.iterdir()) and not (out / MARKER).exists():
        raise InputError(f"{out} holds other files. Give --out a new or empty folder.")
    for name in ("dependency-parser", "constituency-parser", "bin", *METHODS):
        shutil.rmtree(out / name, ignore_errors=True)
    (out / "logs").mkdir(parents=True, exist_ok=True)
    (out / MARKER).write_text(
        "`fairseq-syntax demo` generated this folder, and replaces its files when it runs again.\n"
    )


def _translate(name: str, members: tuple[str, ...], out: Path) -> list[str]:
    paths = ":".join(f"{member}/checkpoint_best.pt" for member in members)
    output = _run(f"fairseq-generate {PLUGIN} --path {paths} --beam 5 --max-len-b 40", out, f"generate-{name}")
    rows = (line.split("\t") for line in output.splitlines() if line.startswith("D-"))
    return [text for _, text in sorted((int(tag[2:]), text) for tag, _, text in rows)]


def _run(command: str, out: Path, log_name: str) -> str:
    """Run a command in `out` and return its standard output."""
    _say(f"\n$ {command}")
    program, *arguments = shlex.split(command)
    # Look among this environment's scripts first, since it need not be activated.
    found = shutil.which(program, path=sysconfig.get_path("scripts")) or program
    result = subprocess.run([found, *arguments], cwd=out, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    log = out / "logs" / f"{log_name}.log"
    log.write_text(result.stderr + result.stdout)
    if result.returncode:
        last_lines = "\n".join(result.stderr.splitlines()[-10:])
        raise InputError(f"{program} failed with status {result.returncode}. See {log}, which ends:\n{last_lines}")
    return result.stdout


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
