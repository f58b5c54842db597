"""Decoding with fairseq-generate, for one checkpoint or for several."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.common.files import read_rows
from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.evaluation.choosing.searching import SENTENCES_AT_ONCE
from fairseq_syntax.experiment.identity import Inputs
from fairseq_syntax.experiment.models.base import Translating
from fairseq_syntax.experiment.models.choice import CheckpointChoice, CommandWithValues
from fairseq_syntax.experiment.options import BEAM, LENGTH_PENALTY
from fairseq_syntax.experiment.running.actions import Action, Move
from fairseq_syntax.experiment.settings.trials import Trial
from fairseq_syntax.search.limits import LEAST_LIMIT, LIMIT_PER_SOURCE_TOKEN, with_usual_limit
from fairseq_syntax_compat.plugin import PLUGIN


class DecodedByFairseq(Translating):
    trial: Trial

    @property
    @abstractmethod
    def choice(self) -> CheckpointChoice: ...

    @property
    @abstractmethod
    def checkpoints(self) -> list[Path]:
        """Those that it decodes with."""

    def given_search(self, name: str) -> dict[str, Any]:
        """The settings that the dev set does not choose. Mostly the length penalty is not among them."""
        if self.experiment.options.size != "paper":
            return {"beam": BEAM} | with_usual_limit(self.trial.search)
        corpus = self.bin.corpus
        lines = read_rows(corpus.source(name)) if corpus.is_made else ()
        has_long_source = any(LIMIT_PER_SOURCE_TOKEN * len(line.split()) > LEAST_LIMIT for _, line in lines)
        limit = {"max_len_a": LIMIT_PER_SOURCE_TOKEN if has_long_source else 0, "max_len_b": LEAST_LIMIT}
        return {"beam": BEAM, "lenpen": LENGTH_PENALTY} | limit | self.trial.search

    def search(self, name: str) -> dict[str, Any]:
        given = self.given_search(name)
        return given if "lenpen" in given else {"beam": given["beam"], "lenpen": self.choice.penalty} | given

    def dev_bleu(self) -> float | None:
        return self.choice.record.get("bleu")

    def decoding_inputs(self) -> Inputs:
        return {"the checkpoint": self.checkpoints, "--user-dir": self.experiment.options.user_dir}

    def decoding_arguments(self, name: str) -> list[object]:
        """Those that fairseq-generate and `fairseq-syntax reliance` share."""
        model = {"user_dir": self.experiment.options.user_dir or PLUGIN, "path": ":".join(map(str, self.checkpoints))}
        return [self.bin.folder, *as_flags(model | self.search(name) | {"batch_size": SENTENCES_AT_ONCE})]

    def decode(self, name: str, file: Path) -> Iterator[Action]:
        split = self.bin.corpus.splits[name]
        words = [
            "fairseq-generate",
            *self.decoding_arguments(name),
            "--task",
            "syntax_translation",
            "--gen-subset",
            split,
        ]
        words += ["--print-alignment", "soft", "--distributed-world-size", 1, "--results-path", file.parent]
        yield CommandWithValues(words, log=file.with_name("generate.log"), shows="Translated")
        yield Move(file.with_name(f"generate-{split}.txt"), file)
