"""Which layers a data-bin will have, how each is made, and the disk space that takes."""

import logging
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import find_file
from fairseq_syntax.common.hugging_face.hub import is_pretrained
from fairseq_syntax.corpus.annotation import SUFFIXES
from fairseq_syntax.corpus.text.token_files import TextOrigin
from fairseq_syntax.syntax.aligning.cutting import WordCutter
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import LAYER_NAME, WORDS, LayerSpec, Manifest, RawLines, kind_of
from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions
from fairseq_syntax.syntax.data_bin.prepare.text_settings import pretrained_pipelines
from fairseq_syntax.syntax.data_bin.prepare.texts import Texts
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.parsers.interface import Parser
from fairseq_syntax.syntax.parsers.naming import parser_folder
from fairseq_syntax.syntax.parsers.saved_parser import PARSERS, check_gives, fingerprint_parser, load_parser
from fairseq_syntax.syntax.trees.controls import SURFACE
from fairseq_syntax.syntax.trees.pruning import FOREST_MARGIN, MAX_SYMBOLS

logger = logging.getLogger(__name__)

TEXT_BYTES_PER_WORD = 50  # the binarized pair, its temporary copy and the words layer


@dataclass
class Plan:
    manifest: Manifest  # as it will be; a split lacks the layers that are still to be made
    texts: Texts
    parser_folders: dict[str, Path] = field(default_factory=dict)  # by fingerprint
    fixed_labels: set[str] = field(default_factory=set)  # layers whose labels come from --like
    known_parsers: set[str] = field(default_factory=set)  # parsers that make layers in the data-bin or in --like
    given_parsers: dict[str, str] = field(default_factory=dict)  # each parser's name in the options, by fingerprint
    # For each parser, this is how many of its words there are for each word between spaces.
    word_growth: dict[str, float] = field(default_factory=dict)
    _loaded: dict[str, Parser] = field(default_factory=dict)

    def parser(self, fingerprint: str) -> Parser:
        if fingerprint not in self._loaded:
            self._loaded[fingerprint] = load_parser(self.parser_folders[fingerprint])
        return self._loaded[fingerprint]

    def add_parser(self, name: Path, kind: str) -> str:
        """Load a parser that the options name, and return its fingerprint."""
        folder = parser_folder(name, kind)
        parser, fingerprint = load_parser(folder, kind), fingerprint_parser(folder)
        self.parser_folders[fingerprint], self._loaded[fingerprint] = folder, parser
        self.given_parsers[fingerprint] = str(name)
        return fingerprint

    def cutter(self, fingerprint: str) -> WordCutter:
        return self.manifest.cutter(fingerprint, self.parser)

    def annotation_file(self, split: str, layer: str) -> Path:
        kind = LAYERS[kind_of(layer)]
        stem = f"{self.manifest.splits[split].prefix}.{self.manifest.source_lang}"
        for suffix in (suffix for name in kind.formats for suffix in SUFFIXES if SUFFIXES[suffix] == name):
            if path := find_file(Path(stem + suffix)):
                return path
        hint = "" if split.startswith("train") else " Tree targets need it only for training: add --train-only."
        raise InputError(
            f"{stem}.{kind.formats[0]}: no such file. The {layer} layer needs this annotation, "
            f"or --{kind.parser_kind}-parser.{hint}"
        )

    def bytes_needed(self) -> int:
        total = sum(path.stat().st_size for folder in self.parser_folders.values() for path in folder.rglob("*"))
        for split_name, split in self.manifest.splits.items():
            total += split.words * TEXT_BYTES_PER_WORD * (WORDS not in split.layers)
            for name in self.manifest.layers_of(split_name).keys() - split.layers.keys():
                spec = self.manifest.layers[name]
                words = round(split.words * self.word_growth.get(spec.parser or "", 1))
                total += (words + split.sentences) * (LAYERS[kind_of(name)].bytes_per_word + 2 * spec.dim)
        return total

    def forget(self, layer: str, splits: list[str] | None = None) -> None:
        for split in self.manifest.splits if splits is None else splits:
            if split in self.manifest.splits:
                self.manifest.splits[split].layers.pop(layer, None)


def make_plan(options: PrepareOptions) -> Plan:
    """Plan the data-bin. A layer keeps its settings from --like or the data-bin, unless the options change them."""
    if options.dataset_impl != "mmap" or options.dict_only:
        flag = "--dict-only" if options.dict_only else f"--dataset-impl {options.dataset_impl}"
        raise InputError(f"{flag} is not supported, since layers go beside mmap data. Use fairseq-preprocess for it.")
    if options.workers < 1:
        raise InputError(f"--workers {options.workers} would leave the text unread. Give 1 or more.")
    like = DataBin.prepared(options.like).manifest if options.like and not is_pretrained(options.like) else None
    manifest = _starting_manifest(options, like)
    plan = Plan(manifest, Texts(manifest, pretrained_pipelines(options, manifest)))
    given = _gather_parsers(plan, options, like)
    names = _requested_layers(options, manifest, like, [plan.parser(parser) for parser in given.values()])
    for kind, fingerprint in given.items():
        users = [name for name in names if LAYERS[kind_of(name)].parser_kind == kind]
        if not users or any(name in LAYERS for name in users):  # a parser given only for KIND:NAME layers is no default
            manifest.parsers[kind] = fingerprint

    for name in names:
        old, inherited = manifest.layers.get(name), like.layers.get(name) if like else None
        spec = _layer_spec(name, plan, options, given, inherited or old)
        if old and spec.parser != old.parser:
            if options.layers is None:
                raise InputError(
                    f"{options.destdir} has a {name} layer from {old.source}. Say with --layers which layers "
                    f"{spec.source} is for: {name} replaces that one, and {kind_of(name)}:NAME goes beside it."
                )
            logger.warning("the %s layer from %s is replaced by one from %s", name, old.source, spec.source)
        if inherited and (inherited.parser, inherited.control) == (spec.parser, spec.control):
            plan.fixed_labels.add(name)
        if spec != old or spec.labels != old.labels:
            manifest.layers[name] = spec
            plan.forget(name)
        elif spec.parser is None:  # the files may have changed
            plan.forget(name, list(options.prefixes()) or None)
        if old and options.train_only and not old.train_only:
            logger.warning("the %s layer is kept for training alone, and removed from the other splits", name)
        if options.train_only or options.layers is not None:  # a layer that is named without the flag is made whole
            manifest.layers[name].train_only = options.train_only
        plan.forget(name, [split for split in manifest.splits if name not in manifest.layers_of(split)])
    return plan


def _gather_parsers(plan: Plan, options: PrepareOptions, like: Manifest | None) -> dict[str, str]:
    """Note where every parser lies. Returns the fingerprints of those that the options give, by kind."""
    for folder, known in ((options.destdir, plan.manifest), (options.like, like)):
        for fingerprint in known.parsers_in_use() if known else ():
            plan.parser_folders.setdefault(fingerprint, Path(folder or "") / Manifest.parser_folder(fingerprint))
    plan.manifest.parsers.update(like.parsers if like else {})
    plan.manifest.tokenizers = (like.tokenizers if like else {}) | plan.manifest.tokenizers
    plan.known_parsers = plan.manifest.layer_makers() | (like.layer_makers() if like else set())
    return {kind: plan.add_parser(name, kind) for kind in PARSERS if (name := getattr(options, f"{kind}_parser"))}


def _requested_layers(
    options: PrepareOptions, manifest: Manifest, like: Manifest | None, given: list[Parser]
) -> list[str]:
    if options.layers is not None:
        names = [name for name in options.layers if name != WORDS]
    elif like:
        names = list(like.layers)
    elif given:
        names = [name for name in LAYERS if any(name in parser.layers for parser in given)]
    else:
        names = list(manifest.layers)
    for name in names:
        if not LAYER_NAME.fullmatch(name) or kind_of(name) not in LAYERS:
            raise InputError(f'"{name}" is no layer. Choose from {WORDS}, {", ".join(LAYERS)}, or KIND:NAME.')
    if (options.forest_margin is not None or options.max_symbols) and "forest" not in map(kind_of, names):
        raise InputError("--forest-margin and --max-symbols shape a forest layer. Add forest to --layers.")
    if options.control and not (options.layers and all(":" in name and kind_of(name) != "states" for name in names)):
        raise InputError(
            "--control is for layers of trees or forests with a name of their own, such as --layers "
            f"dependency:{options.control}. The control of states is a parser from `train-parser --untrained-like`."
        )
    if options.control == SURFACE and {*map(kind_of, names)} != {"dependency"}:
        raise InputError(f"--control {SURFACE} makes dependency trees. Give it only such layers.")
    return names


def _starting_manifest(options: PrepareOptions, like: Manifest | None) -> Manifest:
    destination = Path(options.destdir)
    old = Manifest.load(destination)
    if not options.prefixes() and old is None:
        raise InputError(f"{destination} holds no prepared text. Give --trainpref, --validpref or --testpref.")
    manifest = old or (_manifest_like(like) if like else _new_manifest(options))
    if not (manifest.source_lang and manifest.target_lang):
        raise InputError("the languages are missing. Give --source-lang and --target-lang (-s and -t).")
    for name in ("source_lang", "target_lang", "subwords"):
        wanted = getattr(options, name) or getattr(like or manifest, name)
        if wanted != getattr(manifest, name):
            raise InputError(
                f"{destination if old else options.like} was prepared with --{name.replace('_', '-')} "
                f"{getattr(manifest, name)}, not {wanted}. Prepare a separate data-bin for that."
            )
    for wanted in (options.tag_pattern, like and like.tags.pattern):
        if wanted is not None and wanted != manifest.tags.pattern:
            raise InputError(
                f"{destination if old else options.like} was prepared with --tag-pattern "
                f"'{manifest.tags.pattern}', not '{wanted}'. Prepare a separate data-bin for that."
            )
    return manifest


def _manifest_like(like: Manifest) -> Manifest:
    return replace(like, parsers={}, layers={}, splits={}, tokenizers={}, tags=deepcopy(like.tags))


def _new_manifest(options: PrepareOptions) -> Manifest:
    """What the options leave open is taken from the text.json beside the first text, if there is one."""
    origin = first_origin(options)
    manifest = Manifest(options.source_lang or "", options.target_lang or "", options.subwords or origin.subwords)
    manifest.tags = origin.tags(options.tag_pattern)
    manifest.respells = True
    if origin.pipeline and origin.raw:
        manifest.raw_lines = RawLines(origin.pipeline.tokenizer, origin.pipeline.lowercase)
    if is_pretrained(options.like):
        manifest.subwords, manifest.raw_lines = "sentencepiece", manifest.raw_lines or RawLines()
    return manifest


def first_origin(options: PrepareOptions) -> TextOrigin:
    return TextOrigin.of(Path(f"{next(iter(options.prefixes().values()))}.{options.source_lang}"))


def _layer_spec(
    name: str, plan: Plan, options: PrepareOptions, given: dict[str, str], earlier: LayerSpec | None
) -> LayerSpec:
    spec = deepcopy(earlier) or LayerSpec()
    if (parser := given.get(LAYERS[kind_of(name)].parser_kind, spec.parser)) != spec.parser:
        spec = LayerSpec(parser, spec.margin, spec.max_symbols, spec.control)  # another parser has labels of its own
    spec.control = options.control or spec.control
    if kind_of(name) == "states":
        spec.parser = spec.parser or plan.manifest.parsers.get("dependency")
        if spec.parser is None:
            raise InputError(f"the {name} layer needs a parser. Give --dependency-parser DIR.")
    if spec.parser and (spec.parser in plan.given_parsers or kind_of(name) == "states"):
        check_gives(plan.parser(spec.parser), kind_of(name), plan.given_parsers.get(spec.parser, spec.source))
        spec.dim = plan.parser(spec.parser).state_dim if kind_of(name) == "states" else 0
    if kind_of(name) == "forest":
        default = FOREST_MARGIN if spec.parser else None  # the user's own forests are pruned already
        spec.margin = next((m for m in (options.forest_margin, spec.margin) if m is not None), default)
        spec.max_symbols = options.max_symbols or spec.max_symbols or MAX_SYMBOLS
    return spec
