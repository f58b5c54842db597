"""From systems' outputs to a report."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import sacrebleu

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.text.scripts import is_unspaced
from fairseq_syntax.evaluation.breakdowns.groups import Measure, break_down
from fairseq_syntax.evaluation.breakdowns.source_syntax import as_brackets
from fairseq_syntax.evaluation.breakdowns.trees import read_syntax
from fairseq_syntax.evaluation.inputs.curves import improving_warnings
from fairseq_syntax.evaluation.inputs.details import Details, read_details
from fairseq_syntax.evaluation.inputs.options import CompareOptions
from fairseq_syntax.evaluation.inputs.outputs import Output
from fairseq_syntax.evaluation.inputs.scored_set import ScoredSet, read_scored_set
from fairseq_syntax.evaluation.inputs.training_text import count_in_training
from fairseq_syntax.evaluation.report.findings import Comparison, Example, Report, SystemResult
from fairseq_syntax.evaluation.report.result import Result
from fairseq_syntax.evaluation.scoring.bleu_tokenizers import choose_tokenizer
from fairseq_syntax.evaluation.scoring.failures import FailureCheck
from fairseq_syntax.evaluation.scoring.metrics import Metric, check_sizes, make_metrics
from fairseq_syntax.evaluation.scoring.noise import noise_of
from fairseq_syntax.evaluation.scoring.power import power_of
from fairseq_syntax.evaluation.scoring.reliance import reliance_of
from fairseq_syntax.evaluation.scoring.sentence_scores import score_from_files
from fairseq_syntax.evaluation.scoring.significance import Scored
from fairseq_syntax.evaluation.scoring.spelling import needs_tokenizer, scoring_notes, spelling_warnings

logger = logging.getLogger(__name__)


def evaluate(options: CompareOptions, source_lines: list[str]) -> Result:
    """Read and check every input, and then score. The source's lines are given, since a pipe can be read only once."""
    details, corpus = read_details(options.details) if options.details else ({}, {})
    controlled = [(name, known.control) for name, known in details.items() if known.control]
    _check_names(options, [*details, *(control for _, control in controlled)])
    given = read_scored_set(options, source_lines)
    source, sentences, reference = given.source, given.sentences, given.main_reference
    outputs, control_outputs = given.read_outputs(options.systems), given.read_outputs(options.reliance)
    given_scores = score_from_files(options, len(source), given.spare)
    options = with_scoring_chosen(options, given)
    metrics = make_metrics(options.metrics, given.references, options.tokenize, options.lowercase, options.multi_bleu)
    _check_sizes(metrics, options, given, outputs, control_outputs)
    syntax = read_syntax(options, sentences)
    seen = count_in_training(source, options.training_source, given.subwords) if options.training_source else None
    for warning in (warnings := spelling_warnings(options, given, outputs)):
        logger.warning("%s", warning)

    runs, controls = _translations(outputs), _translations(control_outputs)
    own_scores = {name: {m.name: Scored.of(m, runs[name]) for m in metrics} for name in progress(runs, "scoring")}
    scored = {name: own_scores[name] | given_scores[name] for name in runs}
    bleu = {name: results["BLEU"] for name, results in scored.items()}
    baseline, *others = scored
    pairs = list(dict.fromkeys([*((name, baseline) for name in others), *options.against, *controlled]))
    unit = "characters" if is_unspaced(source) else "words"
    measures, left_out = syntax.measures() if syntax else ([], [])
    measures.insert(0, _length(source, unit, options))
    breakdowns = [break_down(measure, bleu, pairs) for measure in progress(measures, "grouping the sentences")]
    check = FailureCheck(source, reference, trusts_bleu=not needs_tokenizer(options, reference))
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
    examples = _examples(given, runs, bleu, options.examples)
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
        warnings=improving_warnings({system.name: system.details.curves for system in systems}) + warnings,
        sources_in_training=seen,
        reliance=[reliance_of(name, own_scores[name], runs[name], controls[name]) for name in controls],
        breakdowns=breakdowns,
        left_out=left_out,
        scoring_notes=scoring_notes(given),
        corpus_counts=corpus,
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


def with_scoring_chosen(options: CompareOptions, given: ScoredSet) -> CompareOptions:
    """Choose the tokenizer unless the user has, and ignore case if the models could not have written any."""
    tokenize = options.tokenize or (
        None if options.multi_bleu else choose_tokenizer(given.language, given.main_reference)
    )
    return replace(options, tokenize=tokenize, lowercase=options.lowercase or given.is_lowercased)


def _check_sizes(
    metrics: list[Metric],
    options: CompareOptions,
    given: ScoredSet,
    outputs: dict[str, list[Output]],
    controls: dict[str, list[Output]],
) -> None:
    for path, lines in zip(options.references, given.references, strict=True):
        check_sizes(metrics, path, enumerate(lines, 1))
    for systems, read in ((options.systems, outputs), (options.reliance, controls)):
        for name, paths in systems.items():
            for path, output in zip(paths, read[name], strict=True):
                check_sizes(metrics, path, zip(output.line_numbers, output.translations, strict=True))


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


def _examples(given: ScoredSet, runs: dict[str, list[list[str]]], bleu: dict[str, Scored], count: int) -> list[Example]:
    """Find the sentences whose BLEU differs most between the systems' first seeds, whichever system is ahead."""
    alone = Metric("BLEU", sacrebleu.BLEU(effective_order=True))  # or a short sentence would always get 0
    scores = np.stack([alone.scores(system.statistics[0]) for system in bleu.values()], 1)  # [sentences, systems]
    gaps = np.ptp(scores, 1)
    return [
        Example(
            index + 1,
            given.readable_source(index),
            given.references_of(index),
            {name: seeds[0][index] for name, seeds in runs.items()},
            dict(zip(bleu, scores[index].tolist(), strict=True)),
        )
        for index in np.argsort(-gaps, kind="stable")[:count].tolist()
        if gaps[index]
    ]
