"""Checks the parallel text, and has fairseq itself binarize a clean copy of it."""

import filecmp
import logging
import shutil
from argparse import Namespace
from contextlib import chdir
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import find_file
from fairseq_syntax.common.hugging_face.hub import is_pretrained
from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text
from fairseq_syntax.corpus.text.tags import Tags
from fairseq_syntax.corpus.text.token_files import TextOrigin
from fairseq_syntax.corpus.text.words import check_subwords, read_sentences
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary, source_files
from fairseq_syntax.syntax.data_bin.manifest import Manifest, Split
from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions
from fairseq_syntax.syntax.data_bin.prepare.texts import SAMPLE_LINES, Texts, text_file
from fairseq_syntax.syntax.data_bin.reserved_tokens import clean_line


def survey(prefix: str, texts: Texts, options: PrepareOptions) -> Split:
    """Read a split through once, to count it and to find its faults before any work is done."""
    manifest = texts.manifest
    source = text_file(prefix, manifest.source_lang)
    split = Split(str(Path(prefix).absolute()), sentences=0, words=0)
    if not texts.pretrained:
        check_subwords(list(islice(texts.source(prefix), SAMPLE_LINES)), manifest.subwords, source)
    own_tags = Tags(TextOrigin.of(source).tag_pattern if options.tag_pattern is None else "")
    for sentence in texts.source(prefix):
        if unknown := own_tags.of(sentence.words)[len(manifest.tags.of(sentence.words)) :]:
            raise InputError(
                f"{source}:{split.sentences + 1}: {options.like or options.destdir} does not know the tag "
                f"{unknown[0]}, so a parser would read it as words. Leave it out, or prepare a new data-bin "
                "from this text without --like."
            )
        manifest.tags.note(sentence)
        split.sentences += 1
        split.words += len(sentence.words)
    if not split.sentences:
        raise InputError(f"{source} is empty. Leave this split out, or check the path.")
    if not options.only_source:
        target = text_file(prefix, manifest.target_lang)
        if (lines := sum(1 for _ in read_sentences(target, "none"))) != split.sentences:
            raise InputError(
                f"{source} has {split.sentences} lines, but {target} has {lines}. "
                "Each line must have its translation on the same line of the other file."
            )
    return split


def binarize(options: PrepareOptions, texts: Texts, staging: Path) -> list[Path]:
    """Run fairseq-preprocess into `staging`, and return the files that it made."""
    manifest, destination, copies = texts.manifest, Path(options.destdir), staging / "text"
    copies.mkdir()
    args = Namespace(**asdict(options), task="translation")
    args.source_lang, args.target_lang, args.destdir = manifest.source_lang, manifest.target_lang, str(staging)
    prefixes = options.prefixes()
    for split, prefix in prefixes.items():
        suffixes = [args.source_lang] + [args.target_lang] * (not options.only_source)
        suffixes += [args.align_suffix] if find_file(Path(f"{prefix}.{args.align_suffix}")) else []
        for suffix in suffixes:
            with (copies / f"{split}.{suffix}").open("w", encoding="utf-8", newline="\n") as copy:
                copy.writelines(clean_line(tokens) + "\n" for tokens in texts.tokens(prefix, suffix))
    if options.like and is_pretrained(options.like):
        _write_pretrained_dictionaries(options.like, args, copies)
    _choose_dictionaries(args, options)
    # fairseq-preprocess takes one training text. Several are joined for the dictionaries' sake,
    # and each passes for validation text and is renamed.
    parts = [split for split in prefixes if split.startswith("train")]
    as_valid = parts * (len(parts) > 1) + [split for split in prefixes if split.startswith("valid")]
    args.trainpref = _join(parts, copies) if len(parts) > 1 else options.trainpref and "train"
    args.validpref = ",".join(as_valid)
    args.testpref = ",".join(split for split in prefixes if split.startswith("test"))
    _preprocess(args, copies)
    for index, split in enumerate(as_valid):
        for path in list(staging.glob(f"valid{index or ''}.*")):
            path.replace(staging / f"{split}.{path.name.partition('.')[2]}")
    if options.only_source and args.tgtdict:  # decoding needs it all the same
        (staging / f"dict.{args.target_lang}.txt").write_bytes(Path(args.tgtdict).read_bytes())

    made = sorted(path for path in staging.iterdir() if path.is_file())
    _check_nothing_is_replaced(made, destination, manifest)
    return made


def _join(splits: list[str], copies: Path) -> str:
    for path in [path for split in splits for path in copies.glob(f"{split}.*")]:
        with path.open("rb") as part, (copies / f"joined.{path.name.partition('.')[2]}").open("ab") as joined:
            shutil.copyfileobj(part, joined)
    return "joined"


def _preprocess(args: Namespace, folder: Path) -> None:
    """Run fairseq-preprocess from inside the text's `folder`, since it would split a path at its commas."""
    from fairseq_cli import preprocess  # late, because importing it configures logging

    for name in ("destdir", "srcdict", "tgtdict", "alignfile"):
        setattr(args, name, getattr(args, name) and str(Path(getattr(args, name)).absolute()))
    handlers, level = list(preprocess.logger.handlers), preprocess.logger.level
    preprocess.logger.setLevel(logging.WARNING)  # its log would name the temporary copies
    try:
        with chdir(folder):
            preprocess.main(args)
    finally:
        for handler in set(preprocess.logger.handlers).difference(handlers):
            preprocess.logger.removeHandler(handler)
            handler.close()
        preprocess.logger.setLevel(level)
    Path(args.destdir, "preprocess.log").unlink()


def _check_nothing_is_replaced(made: list[Path], destination: Path, manifest: Manifest) -> None:
    names = {path.name for path in made}
    for path in made:
        old = destination / path.name
        conflict = old.exists() and not filecmp.cmp(old, path, shallow=False)
        if path.name.endswith(f".{manifest.source_lang}.bin") and not old.exists():
            # A new source must not end up beside the translations of an old one.
            old = old.with_suffix("").with_suffix(f".{manifest.target_lang}.bin")
            conflict = old.exists() and old.name not in names
        if conflict:
            group = old.with_suffix("").with_suffix(".*") if old.suffix in (".bin", ".idx") else old
            raise InputError(
                f"{old} exists and comes from other text or options. Use another --destdir, or delete {group} first."
            )


def _write_pretrained_dictionaries(name: Path, args: Namespace, folder: Path) -> None:
    for flag, vocabulary in zip(("srcdict", "tgtdict"), pretrained_text(name).vocabularies, strict=True):
        if getattr(args, flag):
            raise InputError(f"{name} brings its own dictionaries. Leave out --{flag}.")
        vocabulary.save(folder / flag)
        setattr(args, flag, str(folder / flag))


def _choose_dictionaries(args: Namespace, options: PrepareOptions) -> None:
    """Prefer given dictionaries, then those of --like, then the data-bin's own unless its training text is new."""
    train = Path(options.destdir, source_files(args.source_lang, args.target_lang, "train")[0])
    builds_anew = options.trainpref and (options.shapes_dictionaries() or not train.exists())
    for flag, language in (("srcdict", args.source_lang), ("tgtdict", args.target_lang)):
        existing = Path(options.like or options.destdir, f"dict.{language}.txt")
        if getattr(args, flag):
            load_dictionary(Path(getattr(args, flag)), f"Check --{flag}.")
        elif existing.is_file() and (options.like or not builds_anew):
            setattr(args, flag, str(existing))
    if options.joined_dictionary:
        if options.only_source and not (args.srcdict or args.tgtdict):
            raise InputError("--joined-dictionary is built from both sides. Drop --only-source, or give --srcdict.")
        if options.srcdict and options.tgtdict:
            raise InputError("--joined-dictionary makes one dictionary. Give --srcdict or --tgtdict, not both.")
        args.joined_dictionary = not (args.srcdict and args.tgtdict)
    needed = (
        [args.srcdict or args.tgtdict] if args.joined_dictionary else [args.srcdict, args.tgtdict or args.only_source]
    )
    if not options.trainpref and not all(needed):
        raise InputError(
            "there is nothing to build dictionaries from. Give --trainpref, --like, or --srcdict and --tgtdict."
        )
