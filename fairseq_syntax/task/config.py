"""The task's flags, and the settings that it reads from fairseq's other groups."""

from dataclasses import dataclass
from typing import Optional

from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from fairseq_syntax.common.cuda_graphs.replays import GRAPHS_HELP
from fairseq_syntax.model.option import option


@dataclass
class SyntaxTranslationConfig(TranslationConfig):
    annotation: Optional[str] = option(
        None, "read the trees of fairseq-interactive's input from these files, given as FILE[:FILE]"
    )
    precision: str = option(
        "fp32",
        "compute matrix products in this precision: fp32, bf16, auto (bf16 where the hardware has it natively) or "
        "int8 (only to decode on a CPU)",
    )
    kernels: str = option(
        "auto",
        "choose auto to train on a GPU with each fused kernel that passes its check, fused to make a failed check an"
        " error, or plain to use none",
    )
    graphs: str = option("auto", GRAPHS_HELP)
    batch_by_text: bool = option(
        False, "sort and size batches by the text's tokens and not by what the encoder sees, alike for every method"
    )
    max_unknown_share: float = option(
        0.15, "stop if the dictionaries of --base-model lack more than this share of either side's training tokens"
    )
    # The default is 1, because fairseq's -1 crashes.
    upsample_primary: int = option(1, "repeat the split train this many times beside train1, train2 and so on")
    cpu: bool = II("common.cpu")
    fp16: bool = II("common.fp16")
    bf16: bool = II("common.bf16")
    amp: bool = II("common.amp")
    path: Optional[str] = II("common_eval.path")
    input: str = II("interactive.input")
    save_dir: str = II("checkpoint.save_dir")
    restore_file: str = II("checkpoint.restore_file")
    checkpoint_suffix: str = II("checkpoint.checkpoint_suffix")
    continue_once: Optional[str] = II("checkpoint.continue_once")
    finetune_from_model: Optional[str] = II("checkpoint.finetune_from_model")
