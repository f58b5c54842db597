"""Stands in for the programs of a recipe: it records each call, and writes the files that the next stage looks for."""

import json
import os
import sys
from pathlib import Path

program, *args = sys.argv[1:]
with Path(os.environ["CALLS"]).open("a") as calls:
    print(json.dumps([program, *args, f"CUDA={os.environ.get('CUDA_VISIBLE_DEVICES')}"]), file=calls)


def value(flag):
    return args[args.index(flag) + 1]


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


if program == "python3" and "-s" in args:
    local = Path(value("--local")) if "--local" in args else None
    for split in ("train", "valid", "test-a", "test-b"):
        text = (local / split).read_text() if local and (local / split).exists() else ""
        for suffix in (value("-s"), value("-t"), "ref0"):
            write(f"{value('--out')}/{split}.{suffix}", text)
    for annotation in local.glob("train.*.*") if local else ():
        write(f"{value('--out')}/{annotation.name}")
    write(f"{value('--out')}/text.json", " ".join(args))
elif program == "python3":
    for split in ("train", "dev"):
        write(f"{value('--out')}/{split}.conllu")
elif args[0] == "train-parser":
    for name in ("parser.json", "weights.safetensors"):
        write(f"{value('--out')}/{name}", " ".join(args))
    print("dev UAS 90.00 LAS 80.50")
elif program == "fairseq-generate":
    write(f"{value('--results-path')}/generate-{value('--gen-subset')}.txt", value("--path"))
elif args[0] == "compare":
    write(value("--json"), " ".join(args))
