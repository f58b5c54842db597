"""Workarounds for how fairseq saves and loads checkpoints of a training, dictionaries and data-bins."""

import functools
import re
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import Any

from fairseq_syntax_compat.plugin import PLUGIN, input_error


def let_tasks_check_checkpoints(trainer: Any) -> None:
    """The trainer loads any weights whose shapes fit, and ends in a traceback for others. It asks nobody first.

    Every process checks, so that a refusal ends them all and none waits for another.
    """
    original = trainer.Trainer.load_checkpoint

    @functools.wraps(original)
    def load_checkpoint(self: Any, filename: str, reset_optimizer: bool = False, *args: Any, **kwargs: Any) -> Any:
        check = getattr(self.task, "check_checkpoint", None)
        if check and Path(filename).is_file():
            check(self, filename, reset_optimizer)
        try:
            return original(self, filename, reset_optimizer, *args, **kwargs)
        except Exception as error:  # our baselines also train under fairseq's own task, which checks nothing
            misfit = str(error).startswith("Cannot load model parameters") and type(error.__context__) is RuntimeError
            if check or not misfit or not type(self.get_model()).__module__.startswith(PLUGIN):
                raise
        raise input_error(
            f"the weights of {filename} do not fit this model. Give the --arch and options that it was trained with, "
            "or name a stock model with --base-model and --task syntax_translation."
        )

    trainer.Trainer.load_checkpoint = load_checkpoint


def read_checkpoints_on_every_device(trainer: Any) -> None:
    """The first process sends a checkpoint to the others as a pickle, which `weights_only` refuses.

    fairseq already needs every process to see the file, so each one reads it.
    """
    original = trainer.Trainer.load_checkpoint

    @functools.wraps(original)
    def load_checkpoint(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.data_parallel_world_size > 1:
            self.cfg.checkpoint.load_checkpoint_on_all_dp_ranks = True
        return original(self, *args, **kwargs)

    trainer.Trainer.load_checkpoint = load_checkpoint


def copy_checkpoints_whole(file_io: Any) -> None:
    """checkpoint_last.pt is often a plain copy, so a kill while it is written leaves nothing to resume from."""
    original = file_io.PathManager.copy

    def copy(src_path: str, dst_path: str, overwrite: bool = False) -> Any:
        if "://" in str(dst_path):
            return original(src_path, dst_path, overwrite)
        return original(src_path, f"{dst_path}.tmp", True) and Path(f"{dst_path}.tmp").replace(dst_path)

    file_io.PathManager.copy = staticmethod(copy)


def keep_overwrite_flags(dictionary: Any) -> None:
    """A dictionary is saved without #fairseq:overwrite on its repeated entries, and then does not load."""
    original = dictionary.Dictionary._save

    def _save(self: Any, file: Any, entries: Iterator[tuple[str, Any]]) -> Any:
        seen = set(self.symbols[: self.nspecial])

        def flagged() -> Iterator[tuple[str, Any]]:
            for symbol, count in entries:
                yield symbol, f"{count} #fairseq:overwrite" if symbol in seen else count
                seen.add(symbol)

        return original(self, file, flagged())

    dictionary.Dictionary._save = _save


def find_languages_with_hyphens(data_utils: Any) -> None:
    """fairseq finds no languages in a name such as train.en-pt-BR.en.bin. The dictionaries say where to cut it."""
    original = data_utils.infer_language_pair

    @functools.wraps(original)
    def infer_language_pair(path: str) -> Any:
        names = sorted(data_utils.PathManager.ls(path))
        codes = [name[len("dict.") : -len(".txt")] for name in names if re.fullmatch(r"dict\..+\.txt", name)]
        pairs = (pair for pair in permutations(codes, 2) if "-" in "".join(pair))
        found = (pair for pair in pairs if any(f".{'-'.join(pair)}.{pair[0]}" in name for name in names))
        first = original(path)  # it also cuts a dictionary's name, such as dict.pt-BR.txt
        return first if set(first) <= set(codes) else next(found, first)

    data_utils.infer_language_pair = infer_language_pair
