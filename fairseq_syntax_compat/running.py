"""Workarounds for faults of fairseq while it trains or translates."""

import functools
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax_compat.plugin import PLUGIN


def detect_nans_in_the_forward_pass(nan_detector: Any) -> None:
    """After a diverged step, fairseq adds backward hooks that crash on our modules' outputs, and so hide the cause."""
    original = nan_detector.NanDetector.__init__

    @functools.wraps(original)
    def __init__(self: Any, model: Any, forward: bool = True, backward: bool = True) -> None:
        original(self, model, forward, backward and not type(model).__module__.startswith(PLUGIN))

    nan_detector.NanDetector.__init__ = __init__


def unscale_amp_gradients_once(amp_optimizer: Any) -> None:
    """--amp clips on torch's optimizer and steps on fairseq's. The scaler takes them for two, and divides twice."""
    original = amp_optimizer.AMPOptimizer.__init__

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        unscale = self.scaler.unscale_
        self.scaler.unscale_ = lambda optimizer: unscale(self.fp32_optimizer)

    amp_optimizer.AMPOptimizer.__init__ = __init__


def let_tasks_make_updates(trainer: Any) -> None:
    """The trainer's own work on an update takes about as long as a GPU's, and it waits for the GPU several times."""
    iterate, update = trainer.Trainer.get_train_iterator, trainer.Trainer.train_step

    @functools.wraps(iterate)
    def get_train_iterator(self: Any, *args: Any, **kwargs: Any) -> Any:
        epochs = iterate(self, *args, **kwargs)
        if hasattr(self.task, "plan_updates"):
            self.task.plan_updates(self, epochs)
        return epochs

    @functools.wraps(update)
    def train_step(self: Any, samples: list, *args: Any, **kwargs: Any) -> Any:
        own = hasattr(self.task, "own_update") and self.task.own_update(self)
        return own(samples) if own else update(self, samples, *args, **kwargs)

    trainer.Trainer.get_train_iterator, trainer.Trainer.train_step = get_train_iterator, train_step


def check_tensorboard() -> None:
    from fairseq.logging import progress_bar

    from fairseq_syntax.common.errors import InputError
    from fairseq_syntax.common.extras import install_command

    if progress_bar.SummaryWriter is None:  # it takes the writer from tensorboard or from tensorboardX
        raise InputError(f"TensorBoard is not installed. Run: {install_command('tensorboard', 'tensorboard')}")


def check_tensorboard_first(distributed_utils: Any) -> None:
    """Without TensorBoard, --tensorboard-logdir trains to the end and writes nothing. Stock runs are left alone."""
    original = distributed_utils.call_main

    @functools.wraps(original)
    def call_main(cfg: Any, *args: Any, **kwargs: Any) -> Any:
        if PLUGIN in sys.modules and getattr(getattr(cfg, "common", None), "tensorboard_logdir", None):
            check_tensorboard()
        return original(cfg, *args, **kwargs)

    distributed_utils.call_main = call_main


def avoid_transformer_fast_path(transformer_layer: Any) -> None:
    """The stock encoder calls a private torch kernel when it decodes, with arguments that torch no longer takes."""
    layer = transformer_layer.TransformerEncoderLayerBase
    original = layer.__init__

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.can_use_fastpath = False

    layer.__init__ = __init__


def split_input_at_newlines_only(interactive: Any) -> None:
    """fairseq-interactive also ends a line at a lone carriage return, which shifts every later sentence."""

    def buffered_read(input: str, buffer_size: int) -> Iterator[list[str]]:
        from fairseq_syntax.common.files import read_rows

        lines = (line.strip() for _, line in read_rows(Path(input)))
        while buffer := list(itertools.islice(lines, buffer_size)):
            yield buffer

    interactive.buffered_read = buffered_read


def spell_tokens_from_the_host(dictionary: Any) -> None:
    """fairseq-generate spells each source from the GPU, with several waits for each token."""
    original = dictionary.Dictionary.string

    @functools.wraps(original)
    def string(self: Any, tensor: Any, *args: Any, **kwargs: Any) -> str:
        return original(self, tensor.tolist() if getattr(tensor, "ndim", None) == 1 else tensor, *args, **kwargs)

    dictionary.Dictionary.string = string


def keep_lines_with_their_ids(hub_utils: Any) -> None:
    """`from_pretrained(...).translate` hands the task token ids alone, and a parser needs the unknown words too."""
    hub = hub_utils.GeneratorHubInterface
    original_binarize, original_generate = hub.binarize, hub.generate

    def binarize(self: Any, sentence: str) -> Any:
        ids = original_binarize(self, sentence)
        ids.line = sentence
        return ids

    @functools.wraps(original_generate)
    def generate(self: Any, tokenized_sentences: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(tokenized_sentences, "line"):  # fairseq would make a new tensor of this one sentence
            return original_generate(self, [tokenized_sentences], *args, **kwargs)[0]
        return original_generate(self, tokenized_sentences, *args, **kwargs)

    hub.binarize, hub.generate = binarize, generate
