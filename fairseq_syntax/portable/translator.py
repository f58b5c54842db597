"""Translating raw text with an exported model."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.dataclass.configs import FairseqConfig, GenerationConfig

from fairseq_syntax.data.data_bin import DataBin
from fairseq_syntax.errors import InputError
from fairseq_syntax.portable.folder import DESCRIPTION, load_members
from fairseq_syntax.text.pipeline import TEXT_SETTINGS, load_pipelines
from fairseq_syntax.text.subwords import join_subwords

BEAM, BUFFER, BATCH_TOKENS = 5, 1000, 2000
Annotations = str | os.PathLike | Sequence[str | os.PathLike]


class Translator:
    def __init__(self, folder: Path, cpu: bool = False, precision: str | None = None) -> None:
        if not (folder / DESCRIPTION).is_file():
            raise InputError(f"{folder / DESCRIPTION}: no such file. Name a folder that `fairseq-syntax export` wrote.")
        self.source, self.target = load_pipelines(folder / TEXT_SETTINGS)
        self.task, self.models = load_members(folder, DataBin.prepared(folder).languages, cpu, precision)
        for model in self.models:
            model.to(self.task.device).prepare_for_inference_(FairseqConfig())

    def translate(
        self, sentences: Iterable[str], beam: int = BEAM, annotations: Annotations | None = None, **options: Any
    ) -> list[str]:
        """One translation for each sentence. `options` are those of `stream`.

        `annotations` stand in for the parsers: CoNLL-U, bracket or forest files, or each sentence's record as text.
        """
        if isinstance(sentences, str):
            raise TypeError("translate takes a list of sentences, not one string")
        given = [annotations] if isinstance(annotations, str | os.PathLike) else annotations or []
        with tempfile.TemporaryDirectory() as folder:
            files = list(dict.fromkeys(_as_file(annotation, Path(folder)) for annotation in given if annotation))
            return list(self.stream(sentences, beam, files, **options))

    def stream(
        self,
        lines: Iterable[str],
        beam: int = BEAM,
        annotation_files: Sequence[Path] = (),
        *,
        tokenized: bool = False,
        buffer_size: int = BUFFER,
        text_name: str = "the input",
        **generation: Any,
    ) -> Iterator[str]:
        """`generation` takes fairseq's search options, such as `lenpen` and `max_len_b`."""
        generator = self.task.build_generator(self.models, GenerationConfig(beam=beam, **generation))
        new_text = self.task.begin_text(annotation_files, text_name)
        encoded = (" ".join(self.source.tokens(self.source.words(line, tokenized))) for line in lines)
        while buffer := list(islice(encoded, buffer_size)):
            for tokens, translation in zip(buffer, self._translate_tokens(buffer, generator), strict=True):
                # A data-bin's subwords are its source's. Whole source words can go with a target in BPE.
                words = join_subwords(join_subwords(translation, "bpe"), "sentencepiece") if tokens else ""
                yield words if tokenized else self.target.detokenize(words.split())
        new_text.finish()

    def _translate_tokens(self, lines: list[str], generator: Any) -> list[str]:
        """By the same calls as fairseq-interactive makes."""
        task, translations = self.task, [""] * len(lines)
        tokens, lengths = task.get_interactive_tokens_and_lengths(lines, str)
        limits = utils.resolve_max_positions(task.max_positions(), *(model.max_positions() for model in self.models))
        dataset = task.build_dataset_for_inference(tokens, lengths)
        batches = task.get_batch_iterator(dataset, BATCH_TOKENS, max_positions=limits, disable_iterator_cache=True)
        for indices in batches.frozen_batches:  # not through its data loader, which warns on a CPU
            batch = dataset.collater([dataset[index] for index in indices])
            inputs = {name: batch["net_input"][name].to(task.device) for name in ("src_tokens", "src_lengths")}
            hypotheses = task.inference_step(generator, self.models, {"net_input": inputs})
            for index, (best, *_) in zip(batch["id"].tolist(), hypotheses, strict=True):
                translations[index] = task.target_dictionary.string(best["tokens"].cpu())
        return translations


def _as_file(annotation: str | os.PathLike, folder: Path) -> Path:
    """A path stays. A record joins the others of its format in a file in `folder`."""
    if not isinstance(annotation, str):
        return Path(annotation)
    is_brackets = annotation.lstrip().startswith("(") and annotation.rstrip().endswith(")")
    suffix = "forest" if "|||" in annotation and "\t" not in annotation else "ptb" if is_brackets else "conllu"
    if suffix == "conllu" and "\t" not in annotation:
        return Path(annotation)
    with (folder / f"annotations.{suffix}").open("a", encoding="utf-8") as file:
        file.write(annotation + "\n\n")
    return folder / f"annotations.{suffix}"


def load(folder: str | os.PathLike, cpu: bool = False, precision: str | None = None) -> Translator:
    """Open a folder that `fairseq-syntax export` wrote. It translates on a GPU if there is one, unless `cpu`.

    `precision` is as fairseq-generate's --precision. The default is int8 for a quantized model on a CPU, else fp32.
    """
    return Translator(Path(folder), cpu, precision)
