"""The steps of `prepare`, in order."""

import logging
import shutil
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS, save_pipelines
from fairseq_syntax.corpus.text.tags import Tags
from fairseq_syntax.syntax.data_bin.binarized import fingerprint_split, source_files, unknown_share
from fairseq_syntax.syntax.data_bin.manifest import WORDS, Manifest
from fairseq_syntax.syntax.data_bin.prepare.binarizing import binarize, survey
from fairseq_syntax.syntax.data_bin.prepare.layers import LayerMaker
from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions
from fairseq_syntax.syntax.data_bin.prepare.plan import Plan, first_origin, make_plan
from fairseq_syntax.syntax.data_bin.prepare.staging import UNFINISHED, commit, staging_folder
from fairseq_syntax.syntax.data_bin.prepare.text_settings import settings_to_copy
from fairseq_syntax.syntax.data_bin.prepare.tokenizers import choose_tokenizers
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.parsers.saved_parser import copy_parser

logger = logging.getLogger(__name__)

TAGS_NAMED = 20


def prepare(options: PrepareOptions) -> list[str]:
    """Write or extend a data-bin, so that each split has its layers. Returns a line of report for each one made."""
    if options.num_shards is not None or options.shard_id is not None:
        return _parse_shard(options)
    destination, report = Path(options.destdir), []
    with staging_folder(destination) as staging:
        plan = _surveyed_plan(options)
        manifest, maker = plan.manifest, LayerMaker(options, plan)
        languages = (manifest.source_lang, manifest.target_lang)
        settings = settings_to_copy(options, manifest)
        _announce_disk_space(plan, destination)
        stock_files = binarize(options, plan.texts, staging) if options.prefixes() else []
        if settings:
            stock_files.append(shutil.copyfile(settings, staging / TEXT_SETTINGS))
        elif plan.texts.pretrained and not (destination / TEXT_SETTINGS).exists():
            save_pipelines(staging / TEXT_SETTINGS, *plan.texts.pretrained)
            stock_files.append(staging / TEXT_SETTINGS)
        for name in options.prefixes():
            split = manifest.splits[name]
            split.binarized = fingerprint_split(staging, *languages, name)
            maker.add_words(name)
            unknown = unknown_share(staging / source_files(*languages, name)[0])
            report.append(f"{name}: {split.sentences} sentences, {split.words} words, {unknown:.1%} unknown tokens")
        report += maker.add_layers()
        for fingerprint in manifest.parsers_in_use():
            copy_parser(plan.parser_folders[fingerprint], staging / Manifest.parser_folder(fingerprint))
        commit(destination, manifest, stock_files, maker.drafts)
    return report


def _parse_shard(options: PrepareOptions) -> list[str]:
    """Parse one shard's chunks. This takes no lock, since it only adds whole files that nothing counts on."""
    if options.num_shards is None or options.shard_id is None or not 0 <= options.shard_id < options.num_shards:
        raise InputError("give both --num-shards N and a --shard-id from 0 to N - 1. To merge, give neither.")
    plan = _surveyed_plan(options)
    _announce_disk_space(plan, Path(options.destdir), options.num_shards)
    sentences = LayerMaker(options, plan).parse_shard(options.shard_id, options.num_shards)
    logger.info("when all shards are done, merge them with this command without --num-shards and --shard-id")
    return [f"shard {options.shard_id} of {options.num_shards}: {sentences} sentences parsed"]


def _surveyed_plan(options: PrepareOptions) -> Plan:
    """Find whatever is wrong with the input before any work, and note which layers must be made again."""
    plan, prefixes = make_plan(options), options.prefixes()
    manifest = plan.manifest
    old = DataBin(Path(options.destdir), manifest.source_lang, manifest.target_lang)
    for name in manifest.splits.keys() - prefixes.keys():
        if (old.path / source_files(*old.languages, name)[0]).exists():
            old.check_text(name)
        else:
            del manifest.splits[name]
    for name, prefix in prefixes.items():
        split = survey(prefix, plan.texts, options)
        before = manifest.splits.get(name, split)
        if (before.sentences, before.words) == (split.sentences, split.words):  # `add_words` compares the words
            split.layers = before.layers
        manifest.splits[name] = split
    looked_for_usual_tags = options.tag_pattern is None and not options.like and not old.manifest.splits
    if looked_for_usual_tags and not manifest.tags.tokens and not first_origin(options).tag_pattern:
        manifest.tags = Tags()
    if manifest.tags.tokens and prefixes:
        logger.info(
            "these tags are no words of their sentences: %s", " ".join(islice(manifest.tags.tokens, TAGS_NAMED))
        )
    if not manifest.splits:
        raise InputError(f"{old.path} holds no binarized text. Give --trainpref, --validpref or --testpref.")
    for name, split in manifest.splits.items():
        for layer in list(split.layers):
            try:
                old.check_layer(name, layer)
            except InputError:
                if layer == WORDS and name not in prefixes:
                    raise
                del split.layers[layer]
        for layer, spec in manifest.layers_of(name).items():
            if layer not in split.layers and spec.parser is None:
                plan.annotation_file(name, layer)
    choose_tokenizers(plan, options)
    return plan


def _announce_disk_space(plan: Plan, destination: Path, shards: int = 1) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    files = (destination / UNFINISHED).glob("**/*") if shards == 1 else ()  # other shards' files come and go
    needed = max(plan.bytes_needed() // shards - sum(path.stat().st_size for path in files), 0)
    free = shutil.disk_usage(destination).free
    amounts = f"needs about {tqdm.format_sizeof(needed, 'B')} of disk space; {tqdm.format_sizeof(free, 'B')} is free"
    if needed > free:
        raise InputError(f"{destination} {amounts}. Free some, or store no states and train with --live-parser.")
    logger.info("%s %s", destination, amounts)
