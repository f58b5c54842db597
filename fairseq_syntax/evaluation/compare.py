"""From systems' outputs to a report."""

import logging
from collections.abc import Collection

import numpy as np
import sacrebleu

from fairseq_syntax.errors import InputError
from fairseq_syntax.evaluation.breakdowns import Measure, break_down
from fairseq_syntax.evaluation.details import Details, read_details
from fairseq_syntax.evaluation.failures import FailureCheck
from fairseq_syntax.evaluation.metrics import Metric, make_metrics
from fairseq_syntax.evaluation.noise import noise_of
from fairseq_syntax.evaluation.options import CompareOptions, Systems
from fairseq_syntax.evaluation.outputs import Output, check_length, joined, read_output, read_text
from fairseq_syntax.evaluation.power import power_of
from fairseq_syntax.evaluation.reliance import reliance_of
from fairseq_syntax.evaluation.report import Comparison, Example, Report, SystemResult
from fairseq_syntax.evaluation.result import Result
from fairseq_syntax.evaluation.sentence_scores import score_from_files
from fairseq_syntax.evaluation.significance import Scored
from fairseq_syntax.evaluation.source_syntax import as_brackets
from fairseq_syntax.evaluation.spelling import needs_tokenizer, spelling_warnings
from fairseq_syntax.evaluation.training_text import count_in_training
from fairseq_syntax.evaluation.trees import read_syntax
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.words import split_sentence
from fairseq_syntax.text.tokenizers import lacks_spaces

logger = logging.getLogger(__name__)


def compare(options: CompareOptions, source_lines: list[str]) -> tuple[Report, dict[str, Output]]:
    """Return the report, and the output of each system's first seed."""
    result = evaluate(options, source_lines)
    return result, result.outputs


def evaluate(options: CompareOptions, source_lines: list[str]) -> Result:
    """Read and check every input, and then score. The source's lines are given, since a pipe can be read only once."""
    details = read_details(options.details) if options.details else {}
    _check_names(options, details)
    source, references = _read_test_set(options, source_lines)
    outputs = _read_outputs(options.systems, source, options)
    controls = _translations(_read_outputs(options.reliance, source, options))
    given_scores = score_from_files(options, len(source))
    metrics = make_metrics(options.metrics, references, options.tokenize, options.lowercase, options.multi_bleu)
    sentences = [split_sentence(line, options.subwords) for line in source_lines]
    syntax = read_syntax(options, sentences)
    seen = count_in_training(source, options.training_source, options.subwords) if options.training_source else None
    for warning in (warnings := spelling_warnings(options, references[0], outputs)):
        logger.warning("%s", warning)

    runs = _translations(outputs)
    own_scores = {name: {m.name: Scored.of(m, runs[name]) for m in metrics} for name in progress(runs, "scoring")}
    scored = {name: own_scores[name] | given_scores[name] for name in runs}
    bleu = {name: results["BLEU"] for name, results in scored.items()}
    baseline, *others = scored
    pairs = list(dict.fromkeys([*((name, baseline) for name in others), *options.against]))
    unit = "characters" if lacks_spaces(source) else "words"
    measures, left_out = syntax.measures() if syntax else ([], [])
    measures.insert(0, _length(source, unit, options))
    breakdowns = [break_down(measure, bleu, pairs) for measure in progress(measures, "grouping the sentences")]
    check = FailureCheck(source, references[0], trusts_bleu=not needs_tokenizer(options, references[0]))
    systems = [
        SystemResult(
            name,
            [str(path) for path in options.systems[name]],
            {metric: result.score for metric, result in scored[name].items()},
            breakdowns[0].bleu[name],
            options.parser_scores.get(name),
            _length_ratio(bleu[name]),
            details.get(name, Details()),
            check.failures(runs[name], bleu[name], bleu[baseline]),
        )
        for name in progress(runs, "checking the systems")
    ]
    examples = _examples(source, references, runs, bleu, options.examples)
    shown = syntax.shown if syntax else None
    trees = {example.line - 1: shown.tree(example.line - 1) for example in examples} if shown else {}
    for example in examples:
        example.tree = as_brackets(tree) if (tree := trees.get(example.line - 1)) else None
    report = Report(
        source=str(options.source),
        sentences=len(source),
        signatures={metric: result.metric.signature for metric, result in scored[baseline].items()},
        lengths=breakdowns[0].sentences,
        systems=systems,
        comparisons=[_comparison(ours, theirs, scored) for ours, theirs in pairs],
        examples=examples,
        length_unit=unit,
        warnings=warnings,
        sources_in_training=seen,
        reliance=[reliance_of(name, own_scores[name], runs[name], controls[name]) for name in controls],
        breakdowns=breakdowns,
        left_out=left_out,
    )
    report.withhold_verdicts()
    return Result(report, {name: seeds[0] for name, seeds in outputs.items()}, sentences, trees, options.input_files())


def _check_names(options: CompareOptions, described: Collection[str]) -> None:
    named = [*options.parser_scores, *options.reliance, *described]
    named += [name for names in (*options.against, *options.sentence_scores.values()) for name in names]
    for name in (name for name in named if name not in options.systems):
        raise InputError(f'"{name}" is none of the systems, which are {", ".join(options.systems)}.')
    for name, controls in options.reliance.items():
        if len(controls) != len(options.systems[name]):
            raise InputError(
                f"{name} has {len(options.systems[name])} output(s), but {len(controls)} with control syntax. "
                "Its reliance needs one for each seed, in the same order."
            )


def _read_test_set(options: CompareOptions, source_lines: list[str]) -> tuple[list[str], list[list[str]]]:
    if not (source := joined(source_lines, options.subwords, options.source)):
        raise InputError(f"{options.source} is empty. Check the path.")
    references = [read_text(path, options.subwords) for path in options.references]
    for path, lines in zip(options.references, references, strict=True):
        check_length(lines, path, source, options.source)
    return source, references


def _read_outputs(systems: Systems, source: list[str], options: CompareOptions) -> dict[str, list[Output]]:
    return {
        name: [read_output(path, source, options.source, options.subwords) for path in paths]
        for name, paths in systems.items()
    }


def _translations(outputs: dict[str, list[Output]]) -> dict[str, list[list[str]]]:
    return {name: [output.translations for output in seeds] for name, seeds in outputs.items()}


def _length(source: list[str], unit: str, options: CompareOptions) -> Measure:
    sizes = [len(line.split()) if unit == "words" else len("".join(line.split())) for line in source]
    return Measure("length", f"Length is the number of {unit} in the source.", sizes, options.length_edges)


def _length_ratio(bleu: Scored) -> float | None:
    """Return the ratio that BLEU's brevity penalty uses, as the mean over the seeds."""
    translated, referenced = bleu.statistics[:, :, :2].sum(1).T  # sacreBLEU's counts start with these two lengths
    return float((translated / referenced).mean()) if referenced.all() else None


def _comparison(ours: str, theirs: str, scored: dict[str, dict[str, Scored]]) -> Comparison:
    differences = {metric: result.minus(scored[theirs][metric]) for metric, result in scored[ours].items()}
    bleu = scored[ours]["BLEU"].resampled, scored[theirs]["BLEU"].resampled
    return Comparison(ours, theirs, differences, power_of(*bleu), noise_of(*bleu))


def _examples(
    source: list[str],
    references: list[list[str]],
    runs: dict[str, list[list[str]]],
    bleu: dict[str, Scored],
    count: int,
) -> list[Example]:
    """Find the sentences whose BLEU differs most between the systems' first seeds, whichever system is ahead."""
    alone = Metric("BLEU", sacrebleu.BLEU(effective_order=True))  # or a short sentence would always get 0
    scores = np.stack([alone.scores(system.statistics[0]) for system in bleu.values()], 1)  # [sentences, systems]
    gaps = np.ptp(scores, 1)
    return [
        Example(
            index + 1,
            source[index],
            [reference[index] for reference in references],
            {name: seeds[0][index] for name, seeds in runs.items()},
            dict(zip(bleu, scores[index].tolist(), strict=True)),
        )
        for index in np.argsort(-gaps, kind="stable")[:count].tolist()
        if gaps[index]
    ]
