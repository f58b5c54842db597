"""What the task checks before fairseq would fail with a traceback, or go on with the wrong syntax."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.data import data_utils

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary
from fairseq_syntax.syntax.data_bin.manifest import WORDS
from fairseq_syntax.syntax.data_bin.reading import DataBin


def check_folders(cfg: Any) -> None:
    if not cfg.data:
        raise InputError("no data-bin was given. Name it first on the command line, or as task.data under Hydra.")
    checked_languages([Path(path) for path in utils.split_paths(cfg.data)], (cfg.source_lang, cfg.target_lang))


def checked_languages(folders: list[Path], given: tuple[str | None, str | None]) -> tuple[str, str]:
    """Return the given language pair, or else the first data-bin's, after checking that it has both dictionaries."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder.absolute()}: no such data-bin. Check the path, or run `fairseq-syntax prepare`.")
        for path in folder.glob("*.fasta"):  # fairseq would hand its name to a shell
            raise InputError(f"{path} is no binarized text. Move it out of the data-bin.")
    source, target = given if all(given) else data_utils.infer_language_pair(str(folders[0]))
    if source is None or target is None:
        raise InputError(f"{folders[0]} holds no binarized text. Make it with `fairseq-syntax prepare`.")
    for language in (source, target):
        if not (path := folders[0] / f"dict.{language}.txt").is_file():
            raise InputError(f"{path}: no such file. Check -s and -t, or copy it from the data-bin used in training.")
    return source, target


def check_dictionaries(shard: DataBin, first: DataBin) -> None:
    """Refuse a shard with other dictionaries, since fairseq reads every shard with those of the first."""
    for ours, theirs in (
        [folder / f"dict.{name}.txt" for folder in (shard.path, first.path)] for name in first.languages
    ):
        if (
            ours.exists()
            and len({tuple(load_dictionary(path, "Copy it again.").symbols) for path in (ours, theirs)}) > 1
        ):
            raise InputError(f"{ours} is another dictionary than {theirs}. Prepare this shard with --like {first.path}")


def refuse_replace_unk(parser: ArgumentParser) -> None:
    """Refuse --replace-unk while arguments are parsed, or fairseq-generate would stop on it and advise raw text."""

    def refuse(value: str) -> None:
        raise InputError("--replace-unk is not supported. Use subwords, or replace by --print-alignment's output.")

    for action in parser._actions:
        if action.dest == "replace_unk":
            action.type = refuse


def check_options(cfg: Any, has_layers: bool) -> None:
    if cfg.annotation:
        raise InputError("--annotation is for fairseq-interactive. Store annotation with `fairseq-syntax prepare`.")
    refused = {
        "--num-batch-buckets": cfg.num_batch_buckets > 0,
        "--truncate-source": has_layers and cfg.truncate_source,
        f"--dataset-impl {cfg.dataset_impl}": has_layers and str(cfg.dataset_impl) not in ("None", "mmap"),
    }
    for flag in (flag for flag, given in refused.items() if given):
        raise InputError(f"{flag} is not supported by syntax_translation. Leave it out.")


def check_targets(datasets: dict[str, Any], data: str, purpose: str) -> None:
    for split in (split for split, dataset in datasets.items() if not dataset.has_target):
        raise InputError(
            f"the {split} split of {data} has no translations, which {purpose} needs. Prepare it without --only-source."
        )


def check_shard(shard: DataBin, first: DataBin, layer: str) -> None:
    if layer == WORDS:
        return
    ours, theirs = shard.spec(layer), first.spec(layer)
    if (ours.parser, ours.labels) != (theirs.parser, theirs.labels):
        raise InputError(
            f"the {layer} layer of {shard.path} has another parser or other labels than that of {first.path}. "
            f"Prepare this shard with --like {first.path}"
        )
    cutting = [
        (manifest.tags.pattern, manifest.tokenizers.get(ours.parser or ""), manifest.raw_lines)
        for manifest in (shard.manifest, first.manifest)
    ]
    if cutting[0] != cutting[1]:
        raise InputError(
            f"{shard.path} has other tags or tokenizers than {first.path}. Prepare this shard with --like {first.path}"
        )
