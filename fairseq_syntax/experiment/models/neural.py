"""A model that fairseq trains."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS
from fairseq_syntax.evaluation.choosing.files import BEST, BEST_LOSS, CANDIDATES, LAST, MEAN
from fairseq_syntax.experiment.checkpoints import read_training
from fairseq_syntax.experiment.identity import Inputs
from fairseq_syntax.experiment.models.base import LOG, SECONDS, Model
from fairseq_syntax.experiment.models.choice import CheckpointChoice
from fairseq_syntax.experiment.models.decoding import DecodedByFairseq
from fairseq_syntax.experiment.running.actions import Action, Command, Copy, Remove
from fairseq_syntax.experiment.running.steps import Step
from fairseq_syntax.experiment.running.tensorboard import tensorboard_settings
from fairseq_syntax.experiment.running.watching import TrainingProgress
from fairseq_syntax.experiment.settings.effects import batches_over_all_devices
from fairseq_syntax.experiment.settings.overrides import as_override
from fairseq_syntax.experiment.settings.resolving import Settings
from fairseq_syntax.experiment.systems.kinds import OPTIONAL_LAYER, NeuralSystem
from fairseq_syntax.training.machine import Machine
from fairseq_syntax_compat.plugin import PLUGIN

# What a reader wants to know of every training. The report adds each setting that the user or the system has changed.
ALWAYS_REPORTED = (
    *("optimization.lr", "optimization.max_update", "lr_scheduler._name", "lr_scheduler.warmup_updates"),
    *("criterion.label_smoothing", "model.dropout", "dataset.batch_size", "dataset.max_tokens"),
)
# A user who sets one of these wants the numbered checkpoints, so they stay.
KEEPING = tuple(f"checkpoint.{name}" for name in ("no_epoch_checkpoints", "keep_last_epochs", "keep_interval_updates"))
DESCRIPTIONS = {
    LAST: "the last checkpoint at update",
    BEST_LOSS: "the best loss at update",
    MEAN: "the mean of updates",
}


class NeuralModel(Model, DecodedByFairseq):
    version = 2
    system: NeuralSystem

    @property
    def architecture(self) -> str:
        return self.system.arch

    @cached_property
    def choice(self) -> CheckpointChoice:
        return CheckpointChoice(self, [[self.folder / name] for name in CANDIDATES], self.given_search("valid"))

    @property
    def checkpoints(self) -> list[Path]:
        return [self.choice.folder / BEST]

    @property
    def reads_layers(self) -> bool:
        return bool(self.layers)

    @property
    def training_bin(self) -> Path:
        return self.bin.folder

    def _own_settings(self) -> Settings:
        layers = {option: layer.name for option, layer in self.layers.items()} if self.reads_layers else {}
        layers |= {OPTIONAL_LAYER: "none"} if len(self.layers) < len(self.system.layers) else {}
        return {"common.seed": self.seed} | {f"model.{option}": name for option, name in layers.items()}

    def _inputs(self) -> Inputs:
        """No training may read a test set, so a new one trains nothing again."""
        return {
            **self.trial.inputs(self._own_settings()),
            # A layer counts by its identity, which a live parser's states have too.
            **{f"the layer for {option}": layer.identity for option, layer in self.layers.items()},
            "the dictionaries": self.bin.dictionaries,
            "the training text": self.bin.binarized("train"),
            "the dev text": self.bin.binarized("valid"),
            "the treatment of new text": self.bin.corpus.folder / TEXT_SETTINGS,
            "--user-dir": self.experiment.options.user_dir,
        }

    def train_step(self) -> Step:
        self.identity.also_watch(self.experiment.options.configs)
        return super().train_step()

    def choice_steps(self) -> Iterator[Step]:
        yield self.choice.step(self._companions)

    @property
    def _companions(self) -> tuple[Path, ...]:
        """With these files beside it, a checkpoint serves as a base model wherever its folder goes."""
        return (*self.bin.dictionaries, self.bin.folder / TEXT_SETTINGS)

    def _train(self) -> Iterator[Action]:
        for path in self._companions:
            yield Copy(path, self.folder / path.name)
        if not self._has_ended():
            yield self._training_command()
        tidy = [] if any(key in self.trial.changed for key in KEEPING) else ["--tidy"]
        yield Command(["fairseq-syntax", "shortlist", self.folder, *tidy], stdout=self.folder / "shortlist.txt")
        yield Remove(self.folder / BEST)  # that name is for the one that the dev set chooses

    def _has_ended(self) -> bool:
        """Whether the step was killed after fairseq's last update. Started again, fairseq would add one."""
        last = read_training(self.folder / LAST)
        return bool(last and last.has_finished) or (self.folder / BEST_LOSS).exists() or (self.folder / MEAN).exists()

    def _training_command(self) -> Command:
        options = self.experiment.options
        places = {"task.data": self.training_bin, "checkpoint.save_dir": self.folder}
        places |= {"common.user_dir": options.user_dir or Path(PLUGIN)}
        places |= tensorboard_settings(self.experiment, self.identity.folder(self.link))
        words = ["fairseq-hydra-train", "--config-dir", options.configs, "--config-name", self.trial.config_name]
        words += [as_override("hydra.run.dir", self.folder), *self.trial.arguments(places | self._own_settings())]
        return Command(words, log=self.folder / LOG, digest=TrainingProgress().digest, seconds=self.folder / SECONDS)

    def seconds(self) -> float | None:
        return last.seconds if (last := read_training(self.folder / LAST)) else None

    def chosen(self) -> str | None:
        if not (record := self.choice.record):
            return None
        updates = ", ".join(map(str, record["updates"]))
        return f"{DESCRIPTIONS[record['checkpoint']]} {updates}, --lenpen {record['search']['lenpen']}"

    def details(self) -> dict[str, Any]:
        """All of it is read from the checkpoint, so the report tells what happened and not what was asked for."""
        if not (training := read_training(self.folder / MEAN)):
            return {}
        settings = training.settings | batches_over_all_devices(training.settings)
        arch, base = settings.pop("model._name"), settings.pop("model.base_model", None)
        changed = [key for key in self.trial.changed if key in settings]
        keys = dict.fromkeys([*changed, *(key for key in ALWAYS_REPORTED if settings.get(key) is not None)])
        return {
            "parameters": training.parameters,
            "settings": [arch, *[f"from {base}"] * bool(base), *(as_override(key, settings[key]) for key in keys)],
            "machine": list(map(describe, training.machines)),
        }


def describe(machine: Machine) -> str:
    devices = f"{machine['devices']} x " * (machine["devices"] > 1)
    threads = f"{machine['threads']} thread{'s' * (machine['threads'] > 1)}"
    return f"{machine['precision']}, {threads}, {devices}{machine['hardware']}, fairseq-syntax {machine['version']}"
