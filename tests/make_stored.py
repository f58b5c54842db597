"""Write the files that test_stored.py opens: python tests/make_stored.py tests/stored/NAME

Run it once for each release or format version, and add the folder to that test. A stored folder never changes.
"""

import contextlib
import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

from helpers import FUSED, PAIR, generate, lines_of, scores, syntax, train, translations, write_lines
from outside_models import raw, write_spacy

from fairseq_syntax.corpus.text.pipeline import Pipeline, save_pipelines
from fairseq_syntax.corpus.text.tags import USUAL_TAGS
from fairseq_syntax.experiment.demo.grammar import write_corpus
from fairseq_syntax.syntax.parsers.config import SIZES
from fairseq_syntax.syntax.parsers.naming import parser_folder
from fairseq_syntax.syntax.parsers.saved_parser import copy_parser

ARCHITECTURES = {"recurrent": "forest_soa", "transformer": "transformer_sawr"}
PARSER_SIZES = {"word_dim": 12, "piece_dim": 8, "hidden_size": 12, "structure_dim": 12, "label_dim": 8, "dropout": 0.0}


def write_data_bin():
    write_corpus(Path("text"), {"treebank": 200, "train": 8, "valid": 2})
    Path("text/raw").mkdir()
    save_pipelines(Path("text/text.json"), Pipeline("en", "moses", tags=USUAL_TAGS), Pipeline("xx"))
    for path in (Path("text/train.en"), Path("text/valid.en")):
        lines = [f"<BT> {line}" if index % 2 else line for index, line in enumerate(lines_of(path))]
        write_lines(Path("text/raw", path.name), map(raw, lines))
        write_lines(path, [re.sub(r"(\w{3})(?=\w{3})", r"\1@@ ", line) for line in lines])
    tiny = replace(SIZES["small"], config=replace(SIZES["small"].config, **PARSER_SIZES), learning_rate=0.02)
    treebanks = ["--train", "text/treebank.en.conllu", "--dev", "text/valid.en.conllu", "--epochs", 3]
    with mock.patch.dict(SIZES, small=tiny):
        syntax("train-parser", "constituency", *treebanks, "--out", "constituency")
    write_spacy(Path("pipeline"), Path("text/treebank.en.conllu"), width=8)
    copy_parser(parser_folder("spacy:pipeline"), Path("dependency"))
    parsers = ["--dependency-parser", "dependency", "--constituency-parser", "constituency"]
    syntax("prepare", *PAIR, "--trainpref", "text/train", "--validpref", "text/valid", *parsers, "--destdir", "bin")
    manifest = Path("bin/syntax/manifest.json")
    manifest.write_text(manifest.read_text().replace(f"{Path.cwd()}/", ""))
    shutil.copy("text/train.en", "train.en")
    for folder in ("text", "pipeline"):
        shutil.rmtree(folder)
    for leftover in ("bin/preprocess.log", "bin/syntax/lock"):
        Path(leftover).unlink(missing_ok=True)


def write_checkpoints():
    for name, arch in ARCHITECTURES.items():
        train("bin", arch, Path("run"), *FUSED, updates=400).rename(f"{name}.pt")
        shutil.rmtree("run")
        output = generate("bin", f"{name}.pt", "--gen-subset", "train")
        yield name, {"translations": translations(output), "scores": scores(output)}


def write_exported_model():
    Path("codes").write_text("#version: 0.2\nt h\nth e</w>\n")
    tokenizers = ["--source-tokenizer", "moses", "--target-tokenizer", "moses", "--lowercase", "--bpe-codes", "codes"]
    syntax("export", "bin", "--path", "recurrent.pt:transformer.pt", "--out", "model", *tokenizers)
    Path("codes").unlink()
    Path("raw.en").write_text("The dog sees a cat.\n<BT> A small robot feeds the queen.\n")
    return syntax("translate", "model", "raw.en")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    with contextlib.chdir(sys.argv[1]):  # so that no absolute path is stored
        write_data_bin()
        expected = dict(write_checkpoints())
        expected["translate"] = write_exported_model()
        expected["show"] = syntax("show", "bin", "--split", "train", "--index", 0)
        for kind, file_format in (("dependency", "conllu"), ("constituency", "ptb")):
            expected[kind] = syntax("parse", "--parser", kind, "--format", file_format, "train.en")
        Path("expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
