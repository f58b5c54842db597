"""One system trained with one seed and one trial's settings: its folder, and the step that trains it."""

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fairseq_syntax.experiment.checkpoints import BEST, LAST, has_finished
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import key, versioned
from fairseq_syntax.experiment.running.actions import Action, Command, Link, Note, Write
from fairseq_syntax.experiment.running.steps import Step
from fairseq_syntax.experiment.stages.origins import layers_of
from fairseq_syntax.experiment.stages.prepare import TEXT, Bin, layer_job
from fairseq_syntax.experiment.stages.scoring import tokenizer_flags
from fairseq_syntax.experiment.systems import GRAFTED, MAIN_LAYER, OPTIONAL_LAYER, System, Trial, config_name

# Methods whose first weights were mended after release e03dc62. Their models from before are trained again.
CORRECTED = ("tree_gru", "sawr_tree_gru")
# A file beside each SAWR model whose projection started at zero. Those of that release started at random, and are kept.
ZERO_START = "zero-start"
PROGRESS_LINES = r"\]\[(train_inner|valid)\]"


def needs_of(system: System) -> list[str]:
    """The jobs that make what it trains on."""
    return [TEXT, *map(layer_job, system.layers.values())]


class Model:
    def __init__(self, experiment: Experiment, system: System, seed: int, trial: Trial) -> None:
        self.experiment, self.system, self.seed, self.trial = experiment, system, seed, trial
        self.bin = Bin(experiment)
        self.layers = {field: self.bin.layer(layer) for field, layer in layers_of(experiment, system).items()}
        self.link = experiment.folder / system.name / f"seed{seed}"
        self.folder = versioned(self.link, self._key())
        self.checkpoints = [self.folder / BEST]
        self.title = f"{system.name}, seed {seed}"
        self.training_bin = self.folder / "bin" if system.method == GRAFTED else self.bin.folder

    def _key(self) -> str:
        options, base = self.experiment.options, self.experiment.base
        inputs = "".join(layer.key for layer in self.layers.values()) or self.bin.text_key
        if self.system.arch is None:
            corpus = self.bin.corpus
            return key(inputs, self.seed, corpus.fingerprint(*corpus.references("valid")), *tokenizer_flags(corpus))
        return key(
            inputs, options.batch_size, *self._overrides(), self._configs(), *([base.fingerprint] if base else [])
        )

    def _overrides(self) -> list[str]:
        """All that shape the model. The places and the devices are left out, since they may change."""
        options = self.experiment.options
        overrides = [
            f"pair={options.pair}_{options.size}",
            f"+model._name={self.system.arch}",
            f"common.seed={self.seed}",
        ]
        overrides += [f"optimization.max_update={options.updates}"] if options.updates else []
        if self.system.model_reads_layers:
            overrides += [f"+model.{field}='{layer.name}'" for field, layer in reversed(self.layers.items())]
        overrides += [f"+model.{OPTIONAL_LAYER}=none"] if len(self.layers) < len(self.system.layers) else []
        return [*overrides, *self.system.settings, *self.trial.overrides]

    def _configs(self) -> str:
        """The text of its config files without their comments, and what counts as more of it."""
        options = self.experiment.options
        names = ["base", config_name(options), f"pair/{options.pair}_{options.size}", *self.system.configs]
        text = "".join((options.configs / f"{name}.yaml").read_text(encoding="utf-8") for name in names)
        text = re.sub(r"^#.*\n", "", text, flags=re.MULTILINE).rstrip("\n")
        text += f"\noptimization:\n  lr: [{self.system.rate}]" if self.system.rate else ""
        return text + "\ncorrected" * (self.system.method in CORRECTED)

    def train_step(self) -> Step:
        earlier = self.link.resolve()  # now, since the step points the link here before it acts
        return Step(
            f"train {self.title}", self.folder / "trained", self._train(earlier), links=[Link(self.link, self.folder)]
        )

    def _train(self, earlier: Path) -> Iterator[Action]:
        if self.system.method in CORRECTED:
            yield Write(self.folder / "corrected", "")
            if earlier.is_dir() and earlier != self.folder.resolve() and not (earlier / "corrected").exists():
                yield Note(
                    f"{self.title}: the Tree-GRU's first weights were corrected, so it trains again. "
                    f"The earlier model stays in {earlier}"
                )
        if has_finished(self.folder / LAST):  # it was killed at its very end, and fairseq would add an update
            return
        if self.system.method.startswith("sawr") and not (self.folder / LAST).exists():
            yield Write(self.folder / ZERO_START, "")
            yield from self._notes_on_random_starts()
        yield Write(self.folder / "commit", f"{code_version()}\n")
        if self.system.method == GRAFTED and not self.training_bin.exists():  # it appears only when it is whole
            flags = ["--syntax-layer", self.layers[MAIN_LAYER].name, "--seed", self.seed, "--out", self.training_bin]
            yield Command(["fairseq-syntax", "graft", self.bin.folder, *flags], stdout=self.folder / "graft.txt")
        words, shows = (self._hydra_train(), PROGRESS_LINES) if self.system.arch else (self._forest_to_string(), "")
        yield Command(words, log=self.folder / "train.log", shows=shows, seconds=self.folder / "seconds")

    def _notes_on_random_starts(self) -> Iterator[Note]:
        """A note for each SAWR model of this experiment whose projection started at random."""
        for link in sorted(self.experiment.folder.glob("sawr*/seed*")):
            if link.is_symlink() and (link / LAST).exists() and not (link / ZERO_START).exists():
                yield Note(
                    f"{self.title}: its projection starts at zero, but that of {link} started at random. "
                    "To compare like with like, train both under a new --name."
                )

    def _hydra_train(self) -> list[object]:
        options, base, devices = self.experiment.options, self.experiment.base, self.experiment.world_size
        paths = {"task.data": self.training_bin, "checkpoint.save_dir": self.folder, "hydra.run.dir": self.folder}
        paths |= {"+model.base_model": base.checkpoint} if base else {}
        return [
            *("fairseq-hydra-train", "--config-dir", options.configs, "--config-name", config_name(options)),
            *(f"{name}='{path}'" for name, path in paths.items()),
            f"common.user_dir='{options.user_dir}'",
            f"dataset.batch_size={options.batch_size // devices}",
            f"distributed_training.distributed_world_size={devices}",
            *self._overrides(),
        ]

    def _forest_to_string(self) -> list[object]:
        corpus = self.bin.corpus
        return [
            *("fairseq-syntax", "forest-to-string", "train", self.bin.folder),
            *("--syntax-layer", self.layers[MAIN_LAYER].name, "--target", corpus.target("train")),
            *(part for path in corpus.references("valid") for part in ("--dev-reference", path)),
            *tokenizer_flags(corpus),
            *("--seed", self.seed, "--threads", self.experiment.threads, "--out", self.folder),
        ]


@cache
def code_version() -> str:
    """The commit of a clone, or else the installed version."""
    clone = Path(__file__).parents[3]
    if (clone / ".git").exists():
        described = subprocess.run(
            "git describe --always --dirty", shell=True, cwd=clone, capture_output=True, text=True
        )
        if described.returncode == 0:
            return described.stdout.strip()
    return version("fairseq-syntax")
