"""All that a parser's training needs to go on exactly as if it had not been stopped."""

import io
import logging
import pickle
import random
from copy import deepcopy
from pathlib import Path

import torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import damaged, write_atomically
from fairseq_syntax.syntax.parsers.parser import OwnParser

logger = logging.getLogger(__name__)


class TrainingState:
    def __init__(
        self, path: Path, run: str, parser: OwnParser, optimizer: torch.optim.Optimizer, generator: random.Random
    ) -> None:
        """Restore the parser, optimizer and generator from `path`, if it exists.

        `run` is a fingerprint of the data and the options.
        """
        self.path, self.run, self.parser, self.optimizer, self.generator = path, run, parser, optimizer, generator
        self.epochs, self.best_score, self.best_weights = 0, -1.0, parser.state_dict()
        if path.exists():
            self._load()

    def finish_epoch(self, score: float) -> bool:
        """Save the state. Returns whether this epoch is the best so far."""
        self.epochs += 1
        if improved := score > self.best_score:
            self.best_score, self.best_weights = score, deepcopy(self.parser.state_dict())
        state = {name: getattr(self, name) for name in ("run", "epochs", "best_score", "best_weights")}
        state |= {"weights": self.parser.state_dict(), "optimizer": self.optimizer.state_dict()}
        state |= {"generator": self.generator.getstate(), "torch": torch.get_rng_state()}
        if self.parser.device.type == "cuda":
            state["cuda"] = torch.cuda.get_rng_state()
        torch.save(state, content := io.BytesIO())
        write_atomically(self.path, content.getvalue())
        return improved

    def _load(self) -> None:
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError):
            raise damaged(self.path) from None
        if state["run"] != self.run:
            raise InputError(
                f"{self.path} is from an unfinished training with other treebanks or options. "
                "Repeat that command, delete the file, or give another --out."
            )
        self.epochs, self.best_score, self.best_weights = state["epochs"], state["best_score"], state["best_weights"]
        self.parser.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.generator.setstate(state["generator"])
        torch.set_rng_state(state["torch"])
        if self.parser.device.type == "cuda" and "cuda" in state:
            torch.cuda.set_rng_state(state["cuda"])
        logger.info("going on after epoch %d", self.epochs)
