"""Writing a corpus tokenized, cleaned and cut into subwords."""

import logging
import tempfile
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.annotation import Annotations, annotation_files
from fairseq_syntax.corpus.cleaning.counts import Tally, save_counts, total
from fairseq_syntax.corpus.cleaning.holding_out import Candidates, missing_splits
from fairseq_syntax.corpus.cleaning.lengths import Cleaning
from fairseq_syntax.corpus.cleaning.repeats import REPEATED, SOURCE_IN_TEST, UNTRANSLATED, Repeats, keys_of
from fairseq_syntax.corpus.cleaning.sampling import NOT_DRAWN, draw
from fairseq_syntax.corpus.corpus import Corpus, Row
from fairseq_syntax.corpus.inputs import Text
from fairseq_syntax.corpus.options import PreprocessOptions
from fairseq_syntax.corpus.segmenting import segment, with_learned_model
from fairseq_syntax.corpus.sides import Side
from fairseq_syntax.corpus.spool import Spool
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS, Pipeline, save_pipelines
from fairseq_syntax.corpus.text.scripts import is_unspaced
from fairseq_syntax.corpus.treatment import Treatment
from fairseq_syntax.corpus.writing import Pair, SplitWriter

logger = logging.getLogger(__name__)

FIRST_ROWS = 200  # are enough to see that a text is not tokenized


class Builder:
    def __init__(
        self,
        corpus: Corpus,
        treatment: Treatment,
        options: PreprocessOptions,
        out: Path,
        open_annotations: Callable[[Path], Annotations],
    ) -> None:
        self.treatment, self.options, self.out = treatment, options, out
        self.open_annotations = open_annotations
        self.is_published = corpus.read is not None
        self.languages = treatment.source.language, treatment.target.language
        tags = [given.tag for given in options.more_data if given.tag]
        self.source, self.target = (
            Side(side, options.tokenized or corpus.comes_tokenized(side.language))
            for side in (treatment.source.with_tags(tags) if tags else treatment.source, treatment.target)
        )
        self.cleaning, self.repeats = Cleaning(options.max_length, options.max_ratio), Repeats()
        self._trained_on: set[int] = set()  # hashes of the source sentences

    def build(self, texts: dict[str, Text], more: list[Text]) -> list[str]:
        """Write all files, and return the lines of the report."""
        for text in more:
            _require_same_annotation(texts["train"], text)
        with ExitStack() as stack:
            tallies = self._write_words(texts, more, stack)
        self.repeats, self._trained_on = Repeats(), set()  # learning subwords needs the memory
        splits = [tally.name for tally in tallies]
        sides = zip((self.source, self.target), self.treatment.sizes, strict=True)
        pipelines = [self._add_subwords(side.pipeline, size, splits) for side, size in sides]
        save_pipelines(self.out / TEXT_SETTINGS, *pipelines)
        save_counts(self.out, tallies)
        return [line for tally in tallies for line in tally.lines()]

    def _write_words(self, texts: dict[str, Text], more: list[Text], stack: ExitStack) -> list[Tally]:
        """The valid and test sets are small. They are read first, since training must know them, and written last."""
        train, tested, taken = texts["train"], dict[str, list[Pair]](), set[int]()
        for split, text in texts.items():
            if split != "train":
                rows = list(text.rows)
                tested[split] = [pair for _, pair in self._pairs(replace(text, rows=rows), split) if pair]
                keys = [keys_of(row, self.languages) for row in rows]
                self.repeats.tested_sources.update(source for source, _ in keys)
                taken.update(*keys)
        missing, held, drawn = missing_splits(texts), {}, None
        if self.options.held_out and not missing:
            logger.warning("--held-out has no effect, since the corpus has a valid and a test set")
        if missing or self.options.sample:
            file = stack.enter_context(tempfile.TemporaryFile(dir=self.out))  # noqa: SIM115
            spool = Spool(progress(train.rows, f"reading {train.name}"), file)
            if not spool:
                raise InputError(f"{train.name} has no pairs to train on. Check that it is whole.")
            train = replace(train, rows=spool)
            held = self._hold_out(spool, missing, taken) if missing else {}
            if self.options.sample:
                drawn = draw([index for index in range(len(spool)) if index not in held], self.options.sample)
        tested |= {split: [] for split in missing}
        writer = SplitWriter(self.out, "train", self.languages, stack)
        cut_off = {index: tested[split] for index, split in held.items()}
        corpora = [self._write_training(train, writer, self.is_published, cut_off, drawn)]
        corpora += [self._write_training(text, writer, False, {}, None) for text in more]
        return [
            total("train", corpora),
            *(
                self._write_tested(tested[split], SplitWriter(self.out, split, self.languages, stack), split in missing)
                for split in sorted(tested, key=lambda split: split != "valid")
            ),
        ]

    def _hold_out(self, rows: Spool, splits: list[str], taken: set[int]) -> dict[int, str]:
        candidates = Candidates(progress(rows, f"drawing {' and '.join(splits)}"), self.languages)
        held = candidates.cut(splits, self.options.held_out, taken)
        self.repeats.held_out_sides.update(*(candidates.keys[index] for index in held))
        return held

    def _write_training(
        self,
        text: Text,
        writer: SplitWriter,
        is_published: bool,
        cut_off: Mapping[int, list[Pair]],  # by the number of a row, the set that takes it
        drawn: set[int] | None,
    ) -> Tally:
        tally = Tally(f"{text.name} as {text.tag}" if text.tag else text.name)
        keeps_repeats = is_published or self.options.keep_repeats
        wanted = None if drawn is None else drawn | cut_off.keys()
        for index, (row, pair) in enumerate(self._pairs(text, text.name, wanted)):
            if pair is None:
                tally.dropped[NOT_DRAWN] += 1
            elif index in cut_off:
                cut_off[index].append(pair)
            elif fault := self._fault(row, pair, keeps_repeats):
                tally.dropped[fault] += 1
            else:
                tally.kept += 1
                self._trained_on.add(hash(tuple(pair.source.words)))
                writer.write(pair._replace(source=pair.source.after(text.tag)) if text.tag else pair)
        self._check_losses(tally, is_published)
        return tally

    def _fault(self, row: Row, pair: Pair, keeps_repeats: bool) -> str | None:
        fault = self.cleaning.fault(self.source.counted(pair.source), self.target.counted(pair.targets[0]))
        return fault or self.repeats.fault(keys_of(row, self.languages), keeps_repeats)

    def _check_losses(self, tally: Tally, is_published: bool) -> None:
        pairs = tally.kept + tally.dropped.total() - tally.dropped[NOT_DRAWN]
        # A paper's own limit on the length may take more than a fifth of its corpus.
        unexpected = {why: n for why, n in tally.dropped.items() if not is_published or why != self.cleaning.too_long}
        if problem := self.cleaning.too_many_lost(unexpected if tally.kept else tally.dropped, pairs):
            raise InputError(f"{tally.name} {problem}")
        if problem := self.cleaning.too_many_lost(tally.dropped, pairs):
            logger.warning("%s %s", tally.name, problem)
        if not tally.kept:
            as_repeats = tally.dropped.keys() & {REPEATED, UNTRANSLATED, SOURCE_IN_TEST}
            raise InputError(f"{tally}. Check its training text{', or give --keep-repeats' * bool(as_repeats)}.")

    def _write_tested(self, pairs: list[Pair], writer: SplitWriter, is_cut_off: bool) -> Tally:
        in_train = sum(hash(tuple(pair.source.words)) in self._trained_on for pair in pairs)
        tally = Tally(writer.split, len(pairs), in_train, is_cut_off=is_cut_off)
        if not pairs:
            raise InputError(f"{tally}. Check the corpus.")
        for pair in pairs:
            writer.write(pair)
        return tally

    def _pairs(self, text: Text, name: str, wanted: Container[int] | None = None) -> Iterator[tuple[Row, Pair | None]]:
        """Give each row with its words and annotation, or with None if its number is not among those wanted."""
        rows, annotations, (source, target) = iter(text.rows), self.open_annotations(text.source_file), self.languages
        is_annotated = bool(annotation_files(text.source_file))
        first = list(islice(rows, FIRST_ROWS))
        self._check_tokenized(text, first)
        for index, row in enumerate(progress(chain(first, rows), f"tokenizing {name}")):
            if wanted is None or index in wanted:
                line = self.source.line(row[source][0])
                yield row, Pair(line, list(map(self.target.line, row[target])), annotations.take(line.words))
                continue
            if is_annotated:  # the records are checked against every line
                annotations.take(self.source.line(row[source][0]).words)
            yield row, None
        annotations.finish()

    def _check_tokenized(self, text: Text, rows: list[Row]) -> None:
        """Each line of such text would count as one word, and most pairs would be dropped."""
        for side, language in zip((self.source, self.target), self.languages, strict=True):
            if side.comes_tokenized and is_unspaced([row[language][0] for row in rows]):
                problem = f"the {language} of {text.name} has no spaces between its words"
                if self.is_published and not self.options.tokenized:
                    raise InputError(
                        f"{problem}, but {self.options.name} comes tokenized. Give raw text as the corpus own."
                    )
                logger.warning("%s. Leave out --tokenized if it is raw text", problem)

    def _add_subwords(self, side: Pipeline, size: int, splits: list[str]) -> Pipeline:
        if size:
            side = with_learned_model(side, self.treatment.subwords, size, self.out / f"train.{side.language}")
        if size or side.has_subword_model:
            segment(side, self.out, splits)
        return side


def _require_same_annotation(main: Text, more: Text) -> None:
    """A layer needs a record for each training line."""
    for has, lacks in ((main, more), (more, main)):
        for kind, path in annotation_files(has.source_file).items():
            if kind not in annotation_files(lacks.source_file):
                raise InputError(
                    f"{lacks.source_file}.{kind}: no such file, though {path} annotates other training text. "
                    "Annotate all of it, or move that file away and let a parser do so."
                )
