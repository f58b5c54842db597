"""fairseq's translation task, with the layers that its models ask for."""

import logging
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from fairseq import checkpoint_utils, utils
from fairseq.criterions import FairseqCriterion
from fairseq.data import ConcatDataset, Dictionary, FairseqDataset
from fairseq.data.iterators import EpochBatchIterator
from fairseq.distributed.utils import get_global_world_size
from fairseq.models import BaseFairseqModel
from fairseq.optim import FairseqOptimizer
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask
from fairseq.trainer import Trainer
from torch import Tensor

from fairseq_syntax.common.cuda_graphs.capture import is_out_of_memory
from fairseq_syntax.common.cuda_graphs.replays import GraphsSetting
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.hardware import best_device
from fairseq_syntax.common.tensors.sequences import pad_on_the_right
from fairseq_syntax.model.architectures.model import SyntaxModel, our_model_class
from fairseq_syntax.model.architectures.options import ModelConfig, update
from fairseq_syntax.model.architectures.provenance import fingerprint_dictionaries
from fairseq_syntax.model.batches.dataset import Concatenation, SyntaxDataset
from fairseq_syntax.model.batches.new_text import NewText, check_scores
from fairseq_syntax.model.kernels.choice import MODES, choose_kernels
from fairseq_syntax.model.method import Feed
from fairseq_syntax.search.generator import with_our_search
from fairseq_syntax.search.workspace import free_workspace, workspace_of
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary, source_files
from fairseq_syntax.syntax.data_bin.manifest import WORDS
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.task.checks import (
    check_dictionaries,
    check_folders,
    check_options,
    check_shard,
    check_targets,
    refuse_replace_unk,
)
from fairseq_syntax.task.config import SyntaxTranslationConfig
from fairseq_syntax.task.interactive import InteractiveInput
from fairseq_syntax.task.lengths import keep_every_line
from fairseq_syntax.task.resuming import check_checkpoint
from fairseq_syntax.task.starting import start_model
from fairseq_syntax.task.stock_models import hide_syntax_from
from fairseq_syntax.training.graphed.obstacles import obstacle
from fairseq_syntax.training.graphed.updates import GraphedUpdates
from fairseq_syntax.training.machine import Machine, this_machine
from fairseq_syntax.training.objectives import add_objectives, log_objectives
from fairseq_syntax.training.parser_rate import ParserRate
from fairseq_syntax.training.precision import decoding_precision, precision_name, training_setting, uses_bfloat16
from fairseq_syntax.training.process import UPDATES_BETWEEN_RELEASES, release_freed_memory, tune_process

logger = logging.getLogger(__name__)


@register_task("syntax_translation", dataclass=SyntaxTranslationConfig)
class SyntaxTranslationTask(TranslationTask):
    """The translation task with layers of syntax. Build the models first: they tell it which layers to load."""

    def __init__(
        self,
        cfg: SyntaxTranslationConfig,
        src_dict: Dictionary,
        tgt_dict: Dictionary,
        folder: Path | None = None,
        checkpoints: Sequence[Path] = (),
    ) -> None:
        """`folder` and `checkpoints` stand in for the config's lists, which cannot hold a name with a colon."""
        super().__init__(cfg, src_dict, tgt_dict)
        folders = [folder] if folder else map(Path, utils.split_paths(cfg.data))
        self.shards = [DataBin(path, cfg.source_lang, cfg.target_lang) for path in folders]
        self.data_bin = self.shards[0]
        for shard in self.shards[1:]:
            check_dictionaries(shard, self.data_bin)
        self.feeds: dict[str, Feed] = {}
        self.training_feeds: dict[str, Feed] = {}  # those of objectives, which only the training split gets
        self._has_objectives = False
        self._checkpoints = map(str, checkpoints or (utils.split_paths(cfg.path) if cfg.path else []))
        self._model_limits: list[Any] = []
        self.device = best_device(cfg.cpu)
        self.bfloat16 = uses_bfloat16(cfg, self.device)
        if cfg.precision == "auto":
            logger.info("--precision auto: bfloat16 is %s", "on" if self.bfloat16 else "off")
        if cfg.kernels not in MODES:
            raise InputError(f"--kernels {cfg.kernels} is unknown. Choose from {', '.join(MODES)}.")
        self._in_training: WeakSet[FairseqCriterion] = WeakSet()  # fairseq may wrap the model anew
        self._machines: list[Machine] = []  # one for each kind of attempt that this run has had
        self.graphs = GraphsSetting(cfg.graphs)
        self._updates: GraphedUpdates | None = None
        self._parser_rate: ParserRate | None = None
        # The task may tune the process in fairseq's decoding commands, but not as a library in another program.
        self.owns_process = bool(cfg.path)

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        refuse_replace_unk(parser)

    @classmethod
    def setup_task(cls, cfg: SyntaxTranslationConfig, **kwargs: Any) -> "SyntaxTranslationTask":
        check_folders(cfg)
        return super().setup_task(cfg, **kwargs)

    @classmethod
    def load_dictionary(cls, filename: str) -> Dictionary:
        return load_dictionary(Path(filename), "Copy it from the data-bin used in training.")

    def build_model(self, cfg: ModelConfig, from_checkpoint: bool = False) -> BaseFairseqModel:
        build, ours = partial(super().build_model, cfg, from_checkpoint), our_model_class(cfg)

        def build_for_training() -> SyntaxModel:
            model = build()
            model.add_objectives(self.data_bin)
            return model

        model = start_model(cfg, ours, self, build_for_training) if ours and not from_checkpoint else build()
        self._model_limits.append(model.max_positions())
        checkpoint = next(self._checkpoints, None)
        if not isinstance(model, SyntaxModel):
            hide_syntax_from(model)
            return model
        model.provenance.checkpoint_name = checkpoint or model.provenance.checkpoint_name
        update(cfg, model.resolved)  # this is the config that fairseq saves
        self._has_objectives |= bool(model.objectives.by_name)
        for known, feeds in ((self.feeds, model.feeds), (self.training_feeds, model.objectives.feeds)):
            for feed in feeds:
                known.setdefault(feed.key, feed).needs_scores |= feed.needs_scores
                for shard in self.shards[1:]:
                    check_shard(shard, self.data_bin, feed.layer.name)
        return model

    def build_criterion(self, cfg: Any) -> FairseqCriterion:
        criterion = super().build_criterion(cfg)
        if self._has_objectives:
            add_objectives(criterion)
        return criterion

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: FairseqCriterion) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        log_objectives(logging_outputs)

    def check_checkpoint(self, trainer: Trainer, path: str, reset_optimizer: bool) -> None:
        """Check a checkpoint before the trainer loads it. The workaround `let_tasks_check_checkpoints` calls this.

        The trainer does not restore a task's state, so a run that resumes takes its earlier machines here.
        """
        checkpoint = checkpoint_utils.load_checkpoint_to_cpu(path)
        if isinstance(model := trainer.get_model(), SyntaxModel):
            model.upgrade_state_dict(checkpoint["model"])
            check_checkpoint(model, trainer.cfg.model, checkpoint, path, resumes=not reset_optimizer)
        if not reset_optimizer:
            self._machines = checkpoint.get("task_state", {}).get("machines", [])

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint holds as its `task_state`, for our models and for stock ones."""
        if self._updates:  # the trainer asks for this before it saves the log's meters
            self._updates.read_outcomes()
        return {"machines": self._machines, "dictionaries": fingerprint_dictionaries([self.src_dict, self.tgt_dict])}

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        is_training = split == self.cfg.train_subset
        shard = self.shards[(epoch - 1) % len(self.shards) if is_training else 0]
        feeds = list((self.training_feeds | self.feeds if is_training else self.feeds).values())
        check_options(self.cfg, has_layers=bool(feeds))
        parts = [split]  # fairseq combines train, train1 and so on
        while combine and (shard.path / source_files(*shard.languages, f"{split}{len(parts)}")[0]).exists():
            parts.append(f"{split}{len(parts)}")
        for part in parts:
            shard.check_pair(part)
            if feeds:
                shard.check_text(part)
        super().load_dataset(split, epoch, combine, **kwargs)
        pairs = self.datasets[split]
        repeats = pairs.src.sample_ratios if isinstance(pairs.src, ConcatDataset) else [1]
        stores = {}
        for name in {feed.layer.name for feed in feeds}:
            for part in parts if name != WORDS else ():
                scored = shard.stored(part, name).scored
                check_scores(feeds, name, scored, f"the {name} layer of {shard.path}")
            stores[name] = Concatenation([shard.store(part, name) for part in parts], repeats)
        self.datasets[split] = SyntaxDataset(pairs, feeds, stores, batch_by_text=self.cfg.batch_by_text)

    def filter_indices_by_size(
        self,
        indices: np.ndarray,
        dataset: FairseqDataset,
        max_positions: Any = None,
        ignore_invalid_inputs: bool = False,
    ) -> np.ndarray:
        if not self.cfg.path:  # training
            return super().filter_indices_by_size(indices, dataset, max_positions, ignore_invalid_inputs)
        first_line = getattr(dataset, "first_line", 1)
        return keep_every_line(indices, dataset, max_positions, self._model_limits, first_line)

    def plan_updates(self, trainer: Trainer, epochs: EpochBatchIterator) -> None:
        """Decide whether to train in graphs. The workaround `let_tasks_make_updates` calls this before each epoch."""
        self._parser_rate = ParserRate(trainer)
        if self._updates:
            self._updates.take_over(epochs)
        elif trainer.criterion not in self._in_training and self.graphs.wants_graphs(trainer.device):
            check_targets(self.datasets, self.cfg.data, "training")
            self._begin_training(trainer.get_model(), trainer.criterion)
            if reason := obstacle(trainer, SyntaxTranslationTask):
                self.graphs.fall_back("training", reason)
            elif (updates := GraphedUpdates(trainer, self.bfloat16, self.graphs)).take_over(epochs):
                self._updates = updates

    def own_update(self, trainer: Trainer) -> Callable[[list], Any] | None:
        """Get ready for the next update, and return what makes it in the trainer's place, if anything does."""
        free_workspace(model := trainer.get_model())  # that of --eval-bleu
        if isinstance(model, SyntaxModel):
            model.objectives.begin_update(trainer.get_num_updates())
        return self._updates.make if self._updates else None

    def begin_valid_epoch(self, epoch: int, model: BaseFairseqModel) -> None:
        if self._updates:
            self._updates.read_outcomes()

    def train_step(
        self, sample: dict[str, Any], model: BaseFairseqModel, criterion: FairseqCriterion, *args: Any, **kwargs: Any
    ) -> Any:
        check_targets(self.datasets, self.cfg.data, "training")
        if criterion not in self._in_training:
            self._begin_training(model, criterion)
        # Autocast wraps the criterion alone, because fairseq turns autocast off before it calls the criterion.
        criterion = torch.autocast(self.device.type, torch.bfloat16)(criterion) if self.bfloat16 else criterion
        return super().train_step(sample, model, criterion, *args, **kwargs)

    def optimizer_step(self, optimizer: FairseqOptimizer, model: BaseFairseqModel, update_num: int) -> None:
        with self._parser_rate.applied(optimizer) if self._parser_rate else nullcontext():
            super().optimizer_step(optimizer, model, update_num)
        if self.device.type == "cpu" and (update_num + 1) % UPDATES_BETWEEN_RELEASES == 0:
            release_freed_memory()

    def _begin_training(self, model: BaseFairseqModel, criterion: FairseqCriterion) -> None:
        """Tune the process, choose the kernels and record the machine.

        This waits until training begins, since only then is the model on its device.
        """
        device = next(model.parameters()).device
        if device.type == "cpu":
            tune_process()
        setting = training_setting(self.cfg, device, self.bfloat16)
        choose_kernels([model, criterion], self.cfg.kernels, setting)
        if (machine := this_machine(device, precision_name(setting), get_global_world_size())) not in self._machines:
            self._machines.append(machine)
        self._in_training.add(criterion)

    def valid_step(self, sample: dict[str, Any], model: BaseFairseqModel, criterion: FairseqCriterion) -> Any:
        check_targets(self.datasets, self.cfg.data, "validation")
        try:
            return super().valid_step(sample, model, criterion)
        except RuntimeError as error:
            if self._updates and is_out_of_memory(error):  # the trainer then tries the batch once more
                self._updates.free_memory()
            raise

    def build_generator(self, models: list[BaseFairseqModel], args: Any, *rest: Any, **options: Any) -> Any:
        for name in ("score_reference", "prefix_size"):
            if getattr(args, name, None):
                check_targets(self.datasets, self.cfg.data, "--" + name.replace("_", "-"))
        if self.owns_process and self.device.type == "cpu":
            tune_process()
        if not rest:
            options = with_our_search(args, options)
        return super().build_generator(models, args, *rest, **options)

    def new_text(self, annotation_files: Sequence[Path], name: str) -> NewText:
        return NewText(self.data_bin, list(self.feeds.values()), annotation_files, name, self.device)

    @cached_property
    def _input(self) -> InteractiveInput:
        return InteractiveInput(self)

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        return self._input.tokens([encode_fn(line) for line in lines])

    def build_dataset_for_inference(
        self, src_tokens: list[Tensor], src_lengths: list[int], constraints: Tensor | None = None
    ) -> FairseqDataset:
        if (dataset := self._input.dataset(src_tokens, constraints)) is not None:
            return dataset
        return SyntaxDataset(super().build_dataset_for_inference(src_tokens, src_lengths, constraints), [], {})

    def inference_step(
        self,
        generator: Any,
        models: list[BaseFairseqModel],
        sample: dict[str, Any],
        prefix_tokens: Tensor | None = None,
        constraints: Tensor | None = None,
    ) -> list[list[dict[str, Tensor]]]:
        net_input = self._input.with_syntax(sample["net_input"]) if "_input" in vars(self) else sample["net_input"]
        # With padding on the right, all members of an ensemble count their attention from the first token.
        tokens = pad_on_the_right(net_input["src_tokens"], self.src_dict.pad())
        sample = {**sample, "net_input": net_input | {"src_tokens": tokens}}
        # --eval-bleu has the training's precision in its config, which nobody has asked to decode in.
        is_validating = generator is getattr(self, "sequence_generator", None)
        precision = "fp32" if is_validating else decoding_precision(self.cfg, self.bfloat16)
        # A task without --path has the training's config too, whose --graphs on need not hold for this device.
        in_graphs = (tokens.is_cuda or self.cfg.path) and self.graphs.wants_graphs(tokens.device)
        members = generator.model.models if isinstance(generator, SequenceGenerator) else models
        search = partial(super().inference_step, generator, models, sample, prefix_tokens, constraints)
        return workspace_of(members, precision, self.graphs if in_graphs else None).run(members, search)
