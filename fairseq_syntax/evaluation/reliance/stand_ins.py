"""A split of a data-bin with controls in the place of its layers. They are made in memory."""

import logging
from typing import Any

from fairseq_syntax.common.progress import progress
from fairseq_syntax.evaluation.reliance.labels import with_labels_of
from fairseq_syntax.evaluation.reliance.shuffling import ShufflingAnnotator, shuffling_feed
from fairseq_syntax.model.batches.dataset import RecordList, SyntaxDataset
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import WORDS, kind_of
from fairseq_syntax.syntax.data_bin.records import stored_sentence
from fairseq_syntax.syntax.trees.controls import control_for
from fairseq_syntax.task import SyntaxTranslationTask

logger = logging.getLogger(__name__)

CONTROL, LABELLED_CONTROL = "control", "control with real labels"


def reads_syntax(task: SyntaxTranslationTask) -> bool:
    return any(feed.layer.name != WORDS or shuffling_feed(feed) is not feed for feed in task.feeds.values())


def control_datasets(task: SyntaxTranslationTask, split: str, control: str) -> dict[str, SyntaxDataset]:
    """The control and, where there are trees or forests, also its structure with the sentence's own labels."""
    real = task.dataset(split)
    plain: dict[str, Any] = {}
    labelled: dict[str, Any] = {}
    for name in sorted(real.stores.keys() - {WORDS}):
        if kind_of(name) == "states":
            plain[name] = _shuffled_states(task, split, name)
        else:
            plain[name], labelled[name] = _control_trees(task, split, name, control)
    feeds = [shuffling_feed(feed) for feed in real.feeds]
    stores = {CONTROL: plain} | ({LABELLED_CONTROL: plain | labelled} if labelled else {})
    return {name: SyntaxDataset(real.dataset, feeds, real.stores | replaced) for name, replaced in stores.items()}


def _shuffled_states(task: SyntaxTranslationTask, split: str, name: str) -> RecordList:
    data_bin = task.data_bin
    spec, words = data_bin.spec(name), data_bin.store(split, WORDS)
    assert spec.parser is not None  # no annotation file has states
    parser = data_bin.shared_parser(spec.parser).to(task.device)
    annotator = ShufflingAnnotator(LAYERS["states"](spec), parser, data_bin.cutter(spec.parser))
    logger.info("parsing the %d shuffled sentences of %s", len(words), split)
    sentences = [stored_sentence(words[index], *data_bin.manifest.splitting) for index in range(len(words))]
    return RecordList(annotator.annotate(sentences))


def _control_trees(task: SyntaxTranslationTask, split: str, name: str, control: str) -> tuple[RecordList, RecordList]:
    """The records of the control, with its own single label and with the real labels."""
    spec, store = task.data_bin.spec(name), task.data_bin.store(split, name)
    if spec.control:
        logger.warning("the layer %s is a control already, so this model has no real syntax to lose there", name)
    layer, plain, labelled = LAYERS[kind_of(name)](spec), RecordList(), RecordList()
    for index in progress(range(len(store)), f"making the control of {name}"):
        real = layer.decode(record := store[index])
        stand_in = control_for(real, control)
        plain.append(record | layer.encode(stand_in))
        labelled.append(record | layer.encode(with_labels_of(real, stand_in)))
    return plain, labelled
