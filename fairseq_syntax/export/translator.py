"""Translating raw text with an exported model."""

import logging
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq.dataclass.configs import FairseqConfig, GenerationConfig

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS, load_pipelines
from fairseq_syntax.export.folder import DESCRIPTION, load_members, stored_search
from fairseq_syntax.export.hypothesis import Hypothesis
from fairseq_syntax.export.search_options import check_vocabulary, search_config
from fairseq_syntax.model.batches.new_text import NewText
from fairseq_syntax.search.limits import LEAST_LIMIT, LIMIT_PER_SOURCE_TOKEN, USUAL_LIMIT, limits_of
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.task.decoding import batches_of, decode

logger = logging.getLogger(__name__)

BEAM, BUFFER, BATCH_TOKENS = 5, 1000, 2000
Annotations = str | os.PathLike | Sequence[str | os.PathLike]


class Translator:
    """Translates with an exported model. Threads can share one, and take turns, a buffer of lines at a time."""

    def __init__(self, folder: Path, cpu: bool = False, precision: str | None = None, graphs: str = "auto") -> None:
        if not (folder / DESCRIPTION).is_file():
            raise InputError(f"{folder / DESCRIPTION}: no such file. Name a folder that `fairseq-syntax export` wrote.")
        self.source, self.target = load_pipelines(folder / TEXT_SETTINGS)
        self.task, self.models = load_members(folder, DataBin.prepared(folder).languages, cpu, precision, graphs)
        self.search_options = stored_search(folder)  # the defaults of each call
        for model in self.models:
            model.to(self.task.device).prepare_for_inference_(FairseqConfig())
        self._turn = threading.Lock()  # the task, the tokenizers and the parsers each serve one caller at a time

    def translate(
        self, sentences: Iterable[str], beam: int = BEAM, annotations: Annotations | None = None, **options: Any
    ) -> list[str]:
        """Return one translation for each sentence. `options` are those of `stream`.

        `annotations` stand in for the parsers: CoNLL-U, bracket or forest files, or each sentence's record as text.
        """
        _refuse_details(options)
        return [best.text for best, *_ in self.search(sentences, beam, annotations, **options)]

    def search(
        self, sentences: Iterable[str], beam: int = BEAM, annotations: Annotations | None = None, **options: Any
    ) -> list[list[Hypothesis]]:
        """Return each sentence's `nbest` hypotheses, best first. `print_alignment=True` aligns them."""
        given = [annotations] if isinstance(annotations, str | os.PathLike) else annotations or []
        with tempfile.TemporaryDirectory() as folder:
            files = list(dict.fromkeys(_as_file(annotation, Path(folder)) for annotation in given if annotation))
            return list(self.stream_search(sentences, beam, files, **options))

    def stream(
        self, lines: Iterable[str], beam: int = BEAM, annotation_files: Sequence[Path] = (), **options: Any
    ) -> Iterator[str]:
        """Yield each line's translation as soon as its buffer is done. `options` are those of `stream_search`."""
        _refuse_details(options)
        return (best.text for best, *_ in self.stream_search(lines, beam, annotation_files, **options))

    def stream_search(
        self,
        lines: Iterable[str],
        beam: int = BEAM,
        annotation_files: Sequence[Path] = (),
        *,
        tokenized: bool = False,
        buffer_size: int = BUFFER,
        text_name: str = "the input",
        **generation: Any,
    ) -> Iterator[list[Hypothesis]]:
        """Yield each line's hypotheses. `generation` takes fairseq's search options, such as `nbest` and `lenpen`."""
        if isinstance(lines, str):
            raise TypeError("give a list of sentences, not one string")
        if not isinstance(buffer_size, int) or buffer_size < 1:
            raise InputError(f"buffer_size must be a whole number of at least 1, not {buffer_size!r}.")
        config = search_config({"beam": beam, **generation})  # checks them
        options = self._with_defaults(generation, config.min_len)
        config = search_config({"beam": beam, **options})
        check_vocabulary(config, len(self.task.target_dictionary))
        files = [annotation_files] if isinstance(annotation_files, str | os.PathLike) else annotation_files
        limit_follows_batch = not options.keys() & USUAL_LIMIT.keys()
        with self._turn:
            new_text = self.task.new_text([Path(file) for file in files], text_name)

        def results(remaining: Iterator[str]) -> Iterator[list[Hypothesis]]:  # inner, so that the checks come at once
            while buffer := list(islice(remaining, buffer_size)):
                with self._turn:
                    found = self._search_buffer(buffer, new_text, config, limit_follows_batch, tokenized)
                yield from found
            new_text.finish()

        return results(iter(lines))

    def _with_defaults(self, given: dict[str, Any], min_len: int) -> dict[str, Any]:
        """A limit that the caller gives replaces both of the export's numbers."""
        if given.keys() & USUAL_LIMIT.keys() or "max_len_b" not in self.search_options:
            return {name: value for name, value in self.search_options.items() if name not in USUAL_LIMIT} | given
        return self.search_options | {"max_len_b": max(self.search_options["max_len_b"], min_len)} | given

    def _search_buffer(
        self, lines: list[str], text: NewText, config: GenerationConfig, limit_follows_batch: bool, tokenized: bool
    ) -> list[list[Hypothesis]]:
        task, sources = self.task, [self._tokens(line, tokenized) for line in lines]
        raw_lines = [self._raw(line, tokenized) for line in lines] if text.reads_raw_lines else None
        dataset = text.dataset(list(map(" ".join, sources)), (task.src_dict, task.tgt_dict), raw_lines=raw_lines)
        generator = task.build_generator(self.models, config)
        _keep_attention(self.models, bool(config.print_alignment))
        found = [[Hypothesis("", 0.0, [], [0.0], [], [] if config.print_alignment else None)] for _ in lines]
        for sentences in batches_of(task, self.models, dataset, max_tokens=BATCH_TOKENS):
            sizes = dataset.dataset.src_sizes[sentences]
            if limit_follows_batch:
                generator.max_len_b = max(LEAST_LIMIT, LIMIT_PER_SOURCE_TOKEN * int(sizes.max()), config.min_len)
            limits = limits_of(sizes, generator.max_len_a, generator.max_len_b).clip(max=generator.max_len - 1)
            if config.min_len > (limit := limits.max()):  # fairseq's own search only asserts it
                raise InputError(f"min_len {config.min_len} is over the limit of {limit} tokens. Raise max_len_b.")
            limit_of = dict(zip(sentences, limits, strict=True))
            for index, hypotheses in decode(task, self.models, generator, dataset, sentences)[0].items():
                if not sources[index]:  # an empty line stays empty
                    continue
                found[index] = [
                    self._hypothesis(h, sources[index], config, tokenized) for h in hypotheses[: config.nbest]
                ]
                if len(found[index][0].tokens) >= (limit := limit_of[index]) and not config.match_source_len:
                    place = f"{text.name}:{text.first_line + index}"
                    logger.warning("%s: its translation is cut at the limit of %d tokens (max_len_b)", place, limit)
        return found

    def _tokens(self, line: str, tokenized: bool) -> list[str]:
        """Cut a line into tokens. Tags in front of it pass by the tokenizer, and are spelled as in training."""
        if not isinstance(line, str):
            raise TypeError(f"each sentence must be a string, not {type(line).__name__}")
        tags = self.task.data_bin.manifest.tags
        if found := tags.of(line.split()):
            line = "".join(line.split(maxsplit=len(found))[len(found) :])
        in_front = [token for tag in found for token in tags.tokens.get(tag, [tag])]
        return in_front + self.source.tokens(self.source.words(line, tokenized))

    def _raw(self, line: str, tokenized: bool) -> str:
        """Return the line that a parser reads. A tokenized line still has its case, unlike its tokens."""
        return self.source.detokenize(self.task.data_bin.manifest.tags.without(line.split())) if tokenized else line

    def _hypothesis(
        self, found: dict[str, Any], source: list[str], config: GenerationConfig, tokenized: bool
    ) -> Hypothesis:
        words = self.target.joined(self.task.target_dictionary.string(found["tokens"].cpu()))
        return Hypothesis(
            text=words if tokenized else self.target.detokenize(words.split()),
            score=float(found["score"]),
            tokens=[self.task.target_dictionary[token] for token in found["tokens"].tolist()[:-1]],
            token_scores=found["positional_scores"].tolist(),
            source_tokens=source,
            alignment=[(int(i), int(j)) for i, j in found["alignment"]] if config.print_alignment else None,
        )


def _keep_attention(models: list[Any], is_needed: bool) -> None:
    """Make the decoders keep their attention or not. fairseq settles this once, but here each call may differ."""
    for module in (module for model in models for module in model.decoder.modules()):
        for name in {"need_attention", "need_attn"} & vars(module).keys():  # in our decoders, and in stock ones
            setattr(module, name, is_needed)


def _refuse_details(options: dict[str, Any]) -> None:
    for name, is_asked in (
        ("nbest", options.get("nbest", 1) != 1),
        ("print_alignment", options.get("print_alignment")),
    ):
        if is_asked:
            raise InputError(f"{name} needs more than a string for each sentence. Call search or stream_search.")


def _as_file(annotation: str | os.PathLike, folder: Path) -> Path:
    """Return the annotation's file. A record that is given as text is added to its format's file in `folder`."""
    if not isinstance(annotation, str):
        return Path(annotation)
    is_brackets = annotation.lstrip().startswith("(") and annotation.rstrip().endswith(")")
    suffix = "forest" if "|||" in annotation and "\t" not in annotation else "ptb" if is_brackets else "conllu"
    if suffix == "conllu" and "\t" not in annotation:
        return Path(annotation)
    with (folder / f"annotations.{suffix}").open("a", encoding="utf-8") as file:
        file.write(annotation + "\n\n")
    return folder / f"annotations.{suffix}"


def load(
    folder: str | os.PathLike, cpu: bool = False, precision: str | None = None, graphs: str = "auto"
) -> Translator:
    """Open a folder that `fairseq-syntax export` wrote. It translates on a GPU if there is one, unless `cpu`.

    `precision` is as fairseq-generate's --precision. The default is int8 for a quantized model on a CPU, else fp32.
    `graphs` is as its --graphs.
    """
    return Translator(Path(folder), cpu, precision, graphs)
