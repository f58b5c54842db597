"""The data stage: the corpus is made, and all that will be scored against it is checked before anything trains."""

from collections.abc import Iterator
from functools import partial

from fairseq_syntax.evaluation.metrics import check_sizes, make_metrics
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.corpus import DATA, Corpus
from fairseq_syntax.experiment.stages.outside import check_length, check_tokenized
from fairseq_syntax.experiment.stages.scoring import Scoring
from fairseq_syntax.syntax.files import read_rows


def data_jobs(experiment: Experiment) -> list[Job]:
    return [Job(DATA, [], partial(_steps, experiment), gpus=0, downloads=not Corpus(experiment).given)]


def _steps(experiment: Experiment) -> Iterator[Step]:
    yield Corpus(experiment).step
    if (corpus := Corpus(experiment)).is_made:
        for name in corpus.decoded_sets:
            _check_set(corpus, name)


def _check_set(corpus: Corpus, name: str) -> None:
    scoring, outside = Scoring(corpus), corpus.outside(name).values()
    references = scoring.references(name)
    for file in outside:
        check_length(file, corpus.as_it_came(name))
        if not corpus.has_raw_target:
            check_tokenized(file, references[0])
    names = corpus.options.compare.get("metrics", corpus.options.metrics)
    tokenizer = scoring.values.get("tokenize") or (
        "none" if scoring.values.get("multi_bleu") else scoring.usual_tokenizer
    )
    metrics = make_metrics(names, [["a reference"]], tokenizer, lowercase=False, multi_bleu=False)
    for file in (*references, *outside):
        check_sizes(metrics, file, read_rows(file))
