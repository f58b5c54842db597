"""Making an exported model from a data-bin and checkpoints."""

import logging
import shutil
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import split_names
from fairseq_syntax.common.storage import new_folder
from fairseq_syntax.corpus.text.pieces import read_model
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS, Pipeline, load_pipelines_for, save_pipelines
from fairseq_syntax.corpus.text.subwords import read_codes
from fairseq_syntax.corpus.text.words import BPE_MARKER, SENTENCEPIECE_MARKER
from fairseq_syntax.export.averaging import average
from fairseq_syntax.export.engines.for_ctranslate2 import write_for_ctranslate2
from fairseq_syntax.export.engines.for_transformers import write_for_transformers
from fairseq_syntax.export.engines.plain import PlainTransformer, settings_and_weights
from fairseq_syntax.export.folder import Member, make_task, save_members
from fairseq_syntax.export.readme import Facts, own_usage, write_readme
from fairseq_syntax.export.search_options import CHOSEN_SEARCH, search_config
from fairseq_syntax.model.architectures.provenance import fingerprint_dictionaries, recorded_fingerprint
from fairseq_syntax.model.architectures.registry import check_known
from fairseq_syntax.model.method import Feed
from fairseq_syntax.search.limits import USUAL_LIMIT
from fairseq_syntax.syntax.data_bin.manifest import WORDS, Manifest
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.parsers.saved_parser import copy_parser
from fairseq_syntax.task import SyntaxTranslationTask
from fairseq_syntax.task.checks import checked_languages

logger = logging.getLogger(__name__)

OWN = "fairseq-syntax"
WRITERS = {"ctranslate2": write_for_ctranslate2, "transformers": write_for_transformers}


@dataclass
class ExportOptions:
    data_bin: Path
    path: str
    out: Path
    text: Path | None = None
    source_tokenizer: str | None = None
    target_tokenizer: str | None = None
    lowercase: bool = False
    bpe_codes: Path | None = None
    sentencepiece_model: Path | None = None
    quantize: str | None = None
    average: bool = False
    lenpen: float | None = None
    format: str = OWN
    base_model: Path | None = None
    user_dir: str | None = None


def export(options: ExportOptions) -> str:
    """Write the exported model, and return a line of report."""
    known, paths = Manifest.load(options.data_bin), split_names(options.path)
    prepared = checked_languages([options.data_bin], (known.source_lang, known.target_lang) if known else (None, None))
    if not paths:
        raise InputError("--path is empty. Name a checkpoint.")
    if options.format != OWN and len(paths) > 1 and not options.average:
        raise InputError(f"{options.format} runs no ensemble. Give one checkpoint, or --average.")
    first = [_checkpoint(paths[0])]  # in a list, so that it leaves the memory once its model is built
    task = make_task(options.data_bin, _direction(first[0], prepared), paths, True)
    source, target = _pipelines(options, task)
    searches: list[dict[str, Any]] = []  # those that the dev set chose for the checkpoints
    facts: list[Facts] = []

    def loading() -> Iterator[Member]:
        for path in paths:
            state = first.pop() if first else _checkpoint(path)
            if chosen := state["extra_state"].get(CHOSEN_SEARCH):
                searches.append(chosen)
            facts.append(Facts.of(state))
            yield _member(path, state, task, prepared)

    with new_folder(options.out) as folder:
        members = [average(paths, loading())] if options.average else list(loading())
        search = _search(options.lenpen, searches)
        if options.format == OWN:
            save_members(folder, members, search, options.quantize)
            save_pipelines(folder / TEXT_SETTINGS, source, target)
            layers, usage = (
                _copy_without_text(task.data_bin, list(task.feeds.values()), folder),
                own_usage(options.user_dir),
            )
        else:
            settings, weights = settings_and_weights(members[0], task, paths[0], options.format)
            settings["pretrained_name"] = options.base_model or settings["pretrained_name"]
            plain = PlainTransformer(paths[0], options.format, settings, weights, task, source, target, search)
            layers, usage = [], WRITERS[options.format](plain, folder, options.quantize).text()
        write_readme(folder, task.data_bin.languages, facts, options.average, usage)
    models = f"{len(members)} model{'s' * (len(members) > 1)}" + f", the mean of {len(paths)}" * options.average
    penalty = f", length penalty: {search['lenpen']:g}" if "lenpen" in search else ""
    return f"{options.out}: {models}{penalty}, layers: {', '.join(layers) or 'none'}"


def _search(given: float | None, chosen: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the export's search options: the median of the length penalties, and a limit that is no lower than any."""
    penalty = statistics.median(each["lenpen"] for each in chosen) if given is None and chosen else given
    limit = {name: max(each[name] for each in (USUAL_LIMIT, *chosen)) for name in USUAL_LIMIT}
    search = limit | ({} if penalty is None else {"lenpen": penalty})
    search_config(search)  # checks them
    return search


def _checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check --path.")
    state = checkpoint_utils.load_checkpoint_to_cpu(str(path))
    check_known(state["cfg"].model, path)
    return state


def _direction(checkpoint: dict[str, Any], usual: tuple[str, str]) -> tuple[str, str]:
    """Return the checkpoint's languages. fairseq also trains on a data-bin with -s and -t swapped."""
    trained = tuple(getattr(checkpoint["cfg"].task, side, None) for side in ("source_lang", "target_lang"))
    return usual[::-1] if trained == usual[::-1] else usual


def _member(path: Path, state: dict[str, Any], task: SyntaxTranslationTask, prepared: tuple[str, str]) -> Member:
    languages = task.data_bin.languages
    if (direction := _direction(state, prepared)) != languages:
        raise InputError(
            f"{path} translates {'-'.join(direction)}, and the first model {'-'.join(languages)}. Export them apart."
        )
    if recorded_fingerprint(state) not in (None, fingerprint_dictionaries([task.src_dict, task.tgt_dict])):
        raise InputError(
            f"{path} was trained with other dictionaries than those of {task.data_bin.path}. "
            "Name the data-bin of its training."
        )
    try:
        (model,), cfg = checkpoint_utils.load_model_ensemble([str(path)], task=task, state=state)
    except RuntimeError as error:  # a stock model may have no record of its dictionaries
        cause = str(error).splitlines()[-1].strip()
        raise InputError(
            f"{path} does not fit {task.data_bin.path} ({cause}) Name the data-bin of its training."
        ) from None
    return Member(cfg.model, model)


def _pipelines(options: ExportOptions, task: SyntaxTranslationTask) -> tuple[Pipeline, Pipeline]:
    languages, settings = task.data_bin.languages, options.text or options.data_bin / TEXT_SETTINGS
    has_settings = options.text or settings.exists()
    source, target = load_pipelines_for(settings, languages) if has_settings else map(Pipeline, languages)
    source = replace(source, tokenizer=options.source_tokenizer or source.tokenizer)
    source = replace(source, lowercase=options.lowercase or source.lowercase)
    if options.bpe_codes:
        source = replace(source, bpe_codes=read_codes(options.bpe_codes), sentencepiece_model=None, tokenizer_json=None)
    if options.sentencepiece_model:
        source = replace(source, sentencepiece_model=read_model(options.sentencepiece_model), tokenizer_json=None)
    symbols = task.source_dictionary.symbols
    segmented = any(s.removesuffix(BPE_MARKER) not in ("", s) or s.startswith(SENTENCEPIECE_MARKER) for s in symbols)
    if segmented and task.data_bin.manifest.subwords != "none" and not source.has_subword_model:
        logger.warning("the source has subwords, which input will need too. Give --bpe-codes or --sentencepiece-model.")
    _warn_of_missing_treatment(source, task.data_bin.manifest)
    return source, replace(target, tokenizer=options.target_tokenizer or target.tokenizer)


def _warn_of_missing_treatment(source: Pipeline, manifest: Manifest) -> None:
    if source.language != manifest.source_lang:  # all that it says is about the other side
        manifest = Manifest(manifest.target_lang, manifest.source_lang)
    # With raw lines, a parser has a tokenizer whatever the translator's text was.
    known = manifest.raw_lines
    was_raw = known.tokenizer == "none" if known else source.subwords == "sentencepiece" or manifest.tokenizers
    if source.tokenizer == "none" and not was_raw:
        logger.warning("input will have to be tokenized. For raw text, give --source-tokenizer or --text.")
    if known and known.lowercase and not source.lowercase:
        logger.warning("input will have to be lowercased. For raw text, give --lowercase or --text.")


def _copy_without_text(data_bin: DataBin, feeds: Sequence[Feed], folder: Path) -> list[str]:
    """Copy the dictionaries, and the layers' settings and parsers that the models need. Return the layers' names."""
    whole, read = data_bin.manifest, {feed.layer.name for feed in feeds}
    if (whole.source_lang, whole.target_lang) != data_bin.languages:  # all that it says is about the other side
        whole = Manifest(*data_bin.languages)
    live = {feed.layer.parser for feed in feeds if feed.layer.name == WORDS}
    layers = {name: spec for name, spec in whole.layers.items() if name in read or (spec.dim and spec.parser in live)}
    parsers = {kind: parser for kind, parser in whole.parsers.items() if parser in live}
    manifest = replace(whole, layers=layers, parsers=parsers, splits={})
    manifest.drop_unused_tokenizers()
    Manifest.path(folder).parent.mkdir()
    manifest.save(folder)
    for fingerprint in manifest.parsers_in_use():
        data_bin.parser(fingerprint)  # checks it
        copy_parser(data_bin.path / Manifest.parser_folder(fingerprint), folder / Manifest.parser_folder(fingerprint))
    for language in data_bin.languages:
        shutil.copyfile(data_bin.path / f"dict.{language}.txt", folder / f"dict.{language}.txt")
    return list(layers)
