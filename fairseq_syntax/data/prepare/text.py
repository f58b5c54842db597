"""The parallel text: checked, then binarized by fairseq itself from a clean copy."""

import filecmp
import logging
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from fairseq.data import Dictionary

from fairseq_syntax.data.manifest import Manifest, Split
from fairseq_syntax.data.prepare.options import PrepareOptions
from fairseq_syntax.data.text import clean_line
from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax.files import find_file, read_lines
from fairseq_syntax.syntax.words import Sentence, split_sentence


def text_file(prefix: str, language: str) -> Path:
    if (path := find_file(Path(f"{prefix}.{language}"))) is None:
        raise InputError(f"{prefix}.{language}: no such file. Check the prefix and the language (text is PREFIX.LANG).")
    return path


def read_sentences(prefix: str, manifest: Manifest) -> Iterator[Sentence]:
    return (split_sentence(line, manifest.subwords) for _, line in read_lines(text_file(prefix, manifest.source_lang)))


def survey(prefix: str, manifest: Manifest, only_source: bool) -> Split:
    """Read a split through once, to count it and to find its faults before any work is done."""
    source = text_file(prefix, manifest.source_lang)
    split = Split(str(Path(prefix).absolute()), sentences=0, words=0, binarized_fingerprint="")
    for sentence in read_sentences(prefix, manifest):
        split.sentences += 1
        split.words += len(sentence.words)
    if not split.sentences:
        raise InputError(f"{source} is empty. Leave this split out, or check the path.")
    if not only_source:
        target = text_file(prefix, manifest.target_lang)
        if (lines := sum(1 for _ in read_lines(target))) != split.sentences:
            raise InputError(
                f"{source} has {split.sentences} lines, but {target} has {lines}. "
                "Each line must have its translation on the same line of the other file."
            )
    return split


def binarize(options: PrepareOptions, manifest: Manifest, staging: Path) -> list[Path]:
    """Run fairseq-preprocess into `staging`, and return the files that it made."""
    from fairseq_cli import preprocess  # late, because importing it configures logging

    destination, copies = Path(options.destdir), staging / "text"
    copies.mkdir()
    args = Namespace(**asdict(options), task="translation")
    args.source_lang, args.target_lang, args.destdir = manifest.source_lang, manifest.target_lang, str(staging)
    prefixes = options.prefixes()
    for split, prefix in prefixes.items():
        suffixes = [args.source_lang] + [args.target_lang] * (not options.only_source)
        suffixes += [args.align_suffix] if find_file(Path(f"{prefix}.{args.align_suffix}")) else []
        for suffix in suffixes:
            with (copies / f"{split}.{suffix}").open("w", encoding="utf-8", newline="\n") as copy:
                copy.writelines(clean_line(line.split()) + "\n" for _, line in read_lines(text_file(prefix, suffix)))
    for name in ("train", "valid", "test"):
        setattr(args, f"{name}pref", ",".join(str(copies / s) for s in prefixes if s.startswith(name)) or None)
    _choose_dictionaries(args, options)

    handlers, level = list(preprocess.logger.handlers), preprocess.logger.level
    preprocess.logger.setLevel(logging.WARNING)  # it would name the copies
    try:
        preprocess.main(args)
    finally:
        for handler in set(preprocess.logger.handlers).difference(handlers):
            preprocess.logger.removeHandler(handler)
            handler.close()
        preprocess.logger.setLevel(level)
    (staging / "preprocess.log").unlink()
    if options.only_source and args.tgtdict:  # decoding needs it all the same
        (staging / f"dict.{args.target_lang}.txt").write_bytes(Path(args.tgtdict).read_bytes())

    made = sorted(path for path in staging.iterdir() if path.is_file())
    for path in made:
        if (old := destination / path.name).exists() and not filecmp.cmp(old, path, shallow=False):
            group = old.with_suffix(".*") if old.suffix in (".bin", ".idx") else old
            raise InputError(
                f"{old} exists and comes from other text or options. Use another --destdir, or delete {group} first."
            )
    return made


def _choose_dictionaries(args: Namespace, options: PrepareOptions) -> None:
    """Given dictionaries come first, then those of --like, then those that the data-bin has."""
    for flag, language in (("srcdict", args.source_lang), ("tgtdict", args.target_lang)):
        existing = Path(options.like or options.destdir, f"dict.{language}.txt")
        if getattr(args, flag):
            _check_dictionary(Path(getattr(args, flag)), flag)
        elif existing.is_file() and (options.like or not options.shapes_dictionaries()):
            setattr(args, flag, str(existing))
    if options.joined_dictionary:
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


def _check_dictionary(path: Path, flag: str) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check --{flag}.")
    try:
        Dictionary.load(str(path))
    except Exception as error:  # fairseq raises several kinds, Exception itself among them
        cause = str(error).replace("\n", "")
        raise InputError(f"{path} is not a fairseq dictionary ({cause}). Check --{flag}.") from None
