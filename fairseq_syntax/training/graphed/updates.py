"""Takes the place of fairseq's `Trainer.train_step`. It waits for the device only when someone needs the outcomes."""

import logging
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from fairseq.data.iterators import EpochBatchIterator
from fairseq.distributed.utils import all_reduce
from fairseq.logging import metrics
from fairseq.nan_detector import NanDetector
from fairseq.trainer import Trainer

from fairseq_syntax.common.cuda_graphs.capture import is_out_of_memory
from fairseq_syntax.common.cuda_graphs.replays import GraphsSetting
from fairseq_syntax.model.batches.fixed_batches import FixedBatch, FixedBatches
from fairseq_syntax.training.graphed.devices import drop_wrapper, holds_on_all, restore_wrapper, workers_for
from fairseq_syntax.training.graphed.meters import log_outcomes, log_speeds
from fairseq_syntax.training.graphed.passes import Passes
from fairseq_syntax.training.graphed.step import MOST_UNREAD, OptimizerStep
from fairseq_syntax.training.graphed.totals import SECONDS
from fairseq_syntax.training.graphed.trial import passes_trial
from fairseq_syntax.training.parser_rate import ParserRate

logger = logging.getLogger(__name__)


class Unread(NamedTuple):
    """An update whose outcome is still on the device."""

    number: int  # of the updates before it
    batches: list[np.ndarray]  # their sentences


class GraphedUpdates:
    def __init__(self, trainer: Trainer, bfloat16: bool, choice: GraphsSetting) -> None:
        self.trainer, self.devices = trainer, trainer.data_parallel_world_size
        self.log_interval = trainer.cfg.common.log_interval
        if self.devices > 1:
            drop_wrapper(trainer)
        self.passes = passes = Passes(trainer.get_model(), trainer.get_criterion(), bfloat16, choice)
        clip_norm = trainer.cfg.optimization.clip_norm
        self.step = OptimizerStep(
            trainer.optimizer, ParserRate(trainer), passes.weights, passes.totals, clip_norm, choice
        )
        self.epochs: EpochBatchIterator | None = None
        self.unread: list[Unread] = []
        self._addresses: list[int] = []

    def take_over(self, epochs: EpochBatchIterator) -> bool:
        """Make the iterator give batches of fixed shapes. False means that the graphs have failed their trial."""
        if epochs is self.epochs:
            return True
        self.batches = batches = FixedBatches(epochs.dataset, epochs.frozen_batches)
        if self.epochs is None:
            typical = epochs.frozen_batches[len(epochs.frozen_batches) // 2]
            passed = passes_trial(self.passes, batches, typical) and self._start_graphs()
            if not holds_on_all(self.trainer, passed):
                restore_wrapper(self.trainer)
                return False
            if self.devices > 1:
                self.trainer._cumulative_training_time = 0.0  # until the devices have agreed on it
            logger.info("training replays CUDA graphs, on batches of %d shapes", len(batches.own_rooms))
        else:
            self._start_graphs()
        self.epochs, epochs.collate_fn = epochs, batches
        if epochs.num_workers:
            epochs.num_workers = max(epochs.num_workers, workers_for(self.trainer))
        return True

    def _start_graphs(self) -> bool:
        """Capture the largest shape first, so that the others fit into its memory. Tell whether graphs are still on."""
        self.passes.replays.forget()
        self.step.replays.forget()
        self._addresses = [weight.data_ptr() for weight in self.passes.weights]
        if self.passes.replays.is_on and self.batches.largest is not None:
            self.passes.model.train()
            self._fits(self.batches.of(self.batches.largest))
            self.passes.totals.buffer.zero_()
        return self.passes.replays.is_on

    def make(self, batches: list[FixedBatch | None]) -> dict[str, Any] | None:
        """Make one update. None means that it was skipped, as in fairseq."""
        trainer, totals, given = self.trainer, self.passes.totals, [batch for batch in batches if batch]
        with metrics.aggregate("train"):
            metrics.log_start_time("train_wall", priority=800, round=0)
            log_speeds()
            if not self.passes.model.training:  # it has been validated
                if self._addresses != [weight.data_ptr() for weight in self.passes.weights]:
                    self._start_graphs()
                self.passes.model.train()
                self.passes.criterion.train()
            trainer._set_seed()
            fitted = [self._fits(batch) for batch in given]
            if not all(fitted) and self.devices == 1:
                totals.buffer.zero_()
                self.read_outcomes()
                return None
            if self.devices > 1:
                totals.count[SECONDS].fill_(trainer._local_cumulative_training_time())
                all_reduce(totals.buffer, trainer.data_parallel_process_group)
            self.step.take(range(len(totals.gradients)) if self.devices > 1 else sorted(self.passes.reached))
            self.unread.append(Unread(trainer.get_num_updates(), [batch["ids"] for batch in given]))
            trainer.set_num_updates(updates := trainer.get_num_updates() + 1)
            is_last = updates >= (trainer.cfg.optimization.max_update or math.inf) or self._ends_epoch()
            if is_last or updates % self.log_interval == 0 or updates % MOST_UNREAD == 0:
                self.read_outcomes(on_all_devices=True)
            metrics.log_stop_time("train_wall")
        return {}

    def _ends_epoch(self) -> bool:
        return self.epochs is not None and self.epochs._cur_epoch_itr is not None and self.epochs.end_of_epoch()

    def _fits(self, batch: FixedBatch) -> bool:
        """Add the batch to the totals, unless it does not fit into the memory even without graphs and padding."""
        if self._try_to_add(batch):
            return True
        if self.passes.replays.is_on:
            self.passes.replays.give_up("a batch ran out of memory beside the graphs")
        torch.cuda.empty_cache()
        if self._try_to_add(self.batches.of(batch["ids"], as_planned=False)):
            return True
        logger.warning("a batch of %d sentences ran out of memory, and is skipped", len(batch["ids"]))
        return False

    def _try_to_add(self, batch: FixedBatch) -> bool:
        try:
            self.passes.add(batch)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def free_memory(self) -> None:
        """Drop the graphs, whose memory nothing else can use. The next update captures them again."""
        self.passes.replays.forget()
        self._addresses = []

    def read_outcomes(self, on_all_devices: bool = False) -> None:
        """Wait for the device, log what the unread updates gave, and end the run if one of them diverged."""
        if not self.unread:
            return
        unread, self.unread = self.unread, []
        outcomes = self.step.read(len(unread))
        sound = next((place for place, outcome in enumerate(outcomes) if not math.isfinite(outcome.norm)), len(unread))
        if sound:
            log_outcomes(outcomes[:sound], self.trainer)
        if sound < len(unread):
            self._fail(unread[sound])
        if on_all_devices and self.devices > 1:  # so that --stop-time-hours stops them all at one update
            self.trainer._cumulative_training_time = outcomes[-1].counts[SECONDS] / self.devices

    def _fail(self, update: Unread) -> None:
        """Do what fairseq does: save the state before the update, and run its passes again to find the cause."""
        trainer = self.trainer
        trainer.optimizer.count_updates(update.number - trainer.get_num_updates())
        trainer.set_num_updates(update.number)
        trainer.consolidate_optimizer()
        trainer.save_checkpoint(str(Path(trainer.cfg.checkpoint.save_dir, "crash.pt")), {})
        self.passes.replays.forget()
        self.passes.model.train()
        trainer._set_seed()
        with NanDetector(self.passes.model):
            for ids in update.batches:
                self.passes.run(self.passes.on_device(self.batches.of(ids)))
        raise FloatingPointError(f"gradients are Nan/Inf in update {update.number + 1}")
