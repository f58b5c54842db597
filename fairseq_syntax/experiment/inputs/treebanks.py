"""The treebanks that an experiment's parsers learn from."""

from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.inputs.corpus import FILES, preprocess_step
from fairseq_syntax.experiment.running.steps import Step

WITH_BRACKETS = ("ptb", "ctb")
CONLL, BRACKETS = ("conllu", "conllx", "conll"), ("ptb",)


class Treebanks:
    def __init__(self, experiment: Experiment) -> None:
        self.folders: list[Path] = []
        self.steps: list[Step] = []  # which fetch or convert those that go by a name
        self._expected: dict[Path, tuple[str, ...]] = {}  # for each folder that is not made yet, its files' suffixes
        for treebank in experiment.options.treebanks or experiment.options.default_treebanks or ():
            if treebank.folder and not treebank.folder.is_dir():
                raise InputError(f"{treebank.folder}: no such folder. Check --treebanks.")
            if treebank.name:
                self._add_named(experiment, treebank.name, treebank.folder)
            elif treebank.folder:
                self.folders.append(treebank.folder)

    def _add_named(self, experiment: Experiment, name: str, copy: Path | None) -> None:
        link = experiment.options.work / "treebanks" / name
        step = preprocess_step(experiment, f"treebank {name}", link, name, {"local": copy})
        self.steps.append(step)
        self.folders.append(step.folder / FILES)
        if not step.is_done():
            # A treebank of brackets must be written before its lack of dependencies is an error, to be converted.
            self._expected[self.folders[-1]] = ("ptb", "conll") if name in WITH_BRACKETS else ("conllu",)

    def files(self, kind: str) -> tuple[list[Path], list[Path]]:
        """The training files of all treebanks that have trees of this kind, and the dev files of the first."""
        # Without any brackets, a constituency parser learns converted dependency trees.
        for suffixes in [CONLL] if kind == "dependency" else [BRACKETS, CONLL]:
            train = [path for folder in self.folders for path in self._split_files(folder, "train", suffixes)]
            dev = next(filter(None, (self._split_files(folder, "dev", suffixes) for folder in self.folders)), [])
            if train and dev:
                return train, dev
        raise InputError(
            f"a {kind} parser needs train.conllu and dev.conllu, and found no such pair in "
            f"{' '.join(map(str, self.folders))}. If you have brackets, docs/corpora.md says how to convert them."
        )

    def _split_files(self, folder: Path, split: str, suffixes: tuple[str, ...]) -> list[Path]:
        """Those named as we or Universal Dependencies name them, with the first of the suffixes that any has."""
        if folder in self._expected:
            return [folder / f"{split}.{suffix}" for suffix in suffixes if suffix in self._expected[folder]]
        for suffix in suffixes:
            patterns = [
                f"{before}{split}{part}.{suffix}{packed}"
                for before in ("", "[!.]*[-_.]")
                for part in ("", "-?")
                for packed in ("", ".gz")
            ]
            found = [path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file()]
            if found := [path for path in found if not (path.suffix == ".gz" and path.with_suffix("") in found)]:
                return found
        return []
