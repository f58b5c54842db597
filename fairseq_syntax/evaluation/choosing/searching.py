"""All the hypotheses that a model finds for a split, as fairseq-generate would."""

import logging
from dataclasses import replace
from pathlib import Path

import torch
from fairseq import checkpoint_utils
from fairseq.dataclass.configs import DatasetConfig, FairseqConfig, GenerationConfig
from fairseq.models import BaseFairseqModel

from fairseq_syntax.common.progress import progress
from fairseq_syntax.evaluation.choosing.penalties import Found
from fairseq_syntax.export.folder import make_task
from fairseq_syntax.model.architectures.registry import check_known
from fairseq_syntax.search.limits import limits_of
from fairseq_syntax.syntax.data_bin.manifest import Manifest
from fairseq_syntax.task.decoding import batches_of, decode

logger = logging.getLogger(__name__)

SENTENCES_AT_ONCE = 64


class Searcher:
    """It loads the split once, and again only for a model that reads further layers."""

    def __init__(self, data_bin: Path, split: str, search: GenerationConfig, batch_size: int, cpu: bool) -> None:
        manifest = Manifest.load(data_bin)
        languages = (manifest.source_lang, manifest.target_lang) if manifest else (None, None)
        self.task = make_task(data_bin, languages, [], cpu)
        self.task.owns_process = True
        self.split, self.search, self.batch_size = split, replace(search, unnormalized=True), batch_size

    @torch.no_grad()
    def hypotheses(self, checkpoints: list[Path]) -> list[list[Found]]:
        """Several checkpoints are an ensemble."""
        task, models = self.task, list(map(self._model, checkpoints))
        if self.split not in task.datasets or len(task.dataset(self.split).feeds) < len(task.feeds):
            task.load_dataset(self.split)
            self._warn_of_low_limit()
        dataset, generator = task.dataset(self.split), task.build_generator(models, self.search)
        multiple = DatasetConfig.required_batch_size_multiple
        batches = batches_of(
            task, models, dataset, max_sentences=self.batch_size, required_batch_size_multiple=multiple
        )
        found: list[list[Found]] = [[] for _ in range(len(dataset))]
        for sentences in progress(batches, f"decoding with {checkpoints[0].name}"):
            for index, ended in decode(task, models, generator, dataset, sentences)[0].items():
                found[index] = [
                    Found(
                        task.tgt_dict.string(each["tokens"].cpu()),
                        len(each["tokens"]) + generator.forced_tokens,
                        float(each["score"]),
                    )
                    for each in ended
                ]
        return found

    def _model(self, path: Path) -> BaseFairseqModel:
        state = checkpoint_utils.load_checkpoint_to_cpu(str(path))
        check_known(state["cfg"].model, path)
        (model,), _ = checkpoint_utils.load_model_ensemble([str(path)], task=self.task, state=state)
        model.to(self.task.device).prepare_for_inference_(FairseqConfig())
        return model

    def _warn_of_low_limit(self) -> None:
        pairs = self.task.dataset(self.split).dataset
        limits = limits_of(pairs.src_sizes, self.search.max_len_a, self.search.max_len_b)
        if pairs.tgt_sizes is not None and (count := int((pairs.tgt_sizes - 1 > limits).sum())):
            logger.warning(
                "%d of the %d targets of %s are longer than a translation may be. Raise max_len_a or max_len_b.",
                *(count, len(limits), self.split),
            )
