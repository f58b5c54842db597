"""The data stage: the corpus is made, and all that will be scored against it is checked before anything trains."""

from collections.abc import Iterator
from functools import partial

from fairseq_syntax.common.files import read_rows
from fairseq_syntax.evaluation.scoring.metrics import check_sizes, make_metrics
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.inputs.corpus import DATA, CorpusFiles
from fairseq_syntax.experiment.inputs.outside import check_length, check_tokenized
from fairseq_syntax.experiment.inputs.scoring import Scoring
from fairseq_syntax.experiment.running.steps import Job, Step


def data_jobs(experiment: Experiment) -> list[Job]:
    return [Job(DATA, [], partial(_steps, experiment), gpus=0, downloads=not CorpusFiles(experiment).given)]


def _steps(experiment: Experiment) -> Iterator[Step]:
    yield CorpusFiles(experiment).step
    if (corpus := CorpusFiles(experiment)).is_made:
        for name in corpus.decoded_sets:
            _check_set(corpus, name)


def _check_set(corpus: CorpusFiles, name: str) -> None:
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
