"""Counts the bytes that fine-tuning a model of NLLB-600M's shape holds at once. It allocates none of them.

python -m benchmarks.memory [--tokens N] [--length N]
"""

import argparse
import weakref
from dataclasses import asdict
from importlib.resources import files
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import transformers
from fairseq.data import Dictionary
from fairseq.models import ARCH_MODEL_REGISTRY, MODEL_DATACLASS_REGISTRY
from omegaconf import OmegaConf
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import fairseq_syntax.model.architectures  # noqa: F401  # registers the architectures
from fairseq_syntax.common.hugging_face.families import M2M_100
from fairseq_syntax.model.kernels import loss
from fairseq_syntax.training.criterion import FusedCriterion

ARCH, TOKENS = "transformer_baseline", 256_206
SHAPE = {"d_model": 1024, "encoder_layers": 12, "decoder_layers": 12, "encoder_ffn_dim": 4096, "decoder_ffn_dim": 4096}
SHAPE |= {"encoder_attention_heads": 16, "decoder_attention_heads": 16, "attention_dropout": 0.1}


class Counter(TorchDispatchMode):
    """Adds each new tensor's bytes, and takes them off when it is freed."""

    def __init__(self, known: list[torch.Tensor]) -> None:
        super().__init__()
        self.live, self.peak = {id(tensor.untyped_storage()): 0 for tensor in known}, 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)):
            if id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, id(storage))
        self.peak = max(self.peak, sum(self.live.values()))
        return result


def count(tokens: int, length: int) -> dict[str, int]:
    """The passes run in float32 with plain attention, both of which need more than a GPU's."""
    dictionary = Dictionary()
    for index in range(TOKENS - dictionary.nspecial):
        dictionary.add_symbol(str(index))
    task: Any = SimpleNamespace(source_dictionary=dictionary, target_dictionary=dictionary, cfg=None)
    settings = asdict(MODEL_DATACLASS_REGISTRY[ARCH]()) | M2M_100.settings(transformers.M2M100Config(**SHAPE))
    settings |= {"_name": ARCH, "share_all_embeddings": True, "pretrained_name": "NLLB"}
    settings |= {"tokens_before_source": "0", "tokens_before_target": "</s> 1"}
    with torch.device("meta"):
        model = ARCH_MODEL_REGISTRY[ARCH].build_model(OmegaConf.create(settings), task)
        ids = torch.zeros(tokens // length, length, dtype=torch.long)
    inputs = {"src_tokens": ids, "src_lengths": ids[:, 0], "prev_output_tokens": ids}
    sample = {"net_input": inputs, "target": ids, "ntokens": ids.numel()}
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    with mock.patch.object(loss, "CHUNK_ROWS", loss.CHUNK_LOGITS // TOKENS), Counter([*model.parameters()]) as counter:
        torch.autograd.grad(FusedCriterion(task, False, 0.1)(model, sample)[0], trained)
    size = sum(weight.nbytes for weight in trained)
    return {
        f"{size // 4:,} weights": size,
        "their copies in bfloat16": size // 2,
        "the sum of their gradients": size,
        "Adam's two averages": 2 * size,
        "the peak of one batch's passes, with its own gradients": counter.peak,
    }


def main() -> None:
    default = OmegaConf.create((files("fairseq_syntax.experiment") / "configs/from_pretrained.yaml").read_text())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokens", type=int, default=default.dataset.max_tokens, help="of each side of a batch")
    parser.add_argument("--length", type=int, default=128, help="of each sentence, in tokens")
    args = parser.parse_args()
    parts = count(args.tokens, args.length)
    for name, size in (parts | {"together": sum(parts.values())}).items():
        print(f"{size / 1e9:5.1f} GB  {name}")


if __name__ == "__main__":
    main()
