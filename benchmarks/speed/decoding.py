"""Beam search on one thread or on the GPU, beside stock fairseq and CTranslate2.

The models are untrained, so every sentence is made to run for the same number of steps.
"""

import importlib.util
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from fairseq import tasks
from fairseq.trainer import Trainer

from benchmarks.speed.contenders import Contender, ours, stock
from benchmarks.speed.instruments import in_turns, rates
from fairseq_syntax.common.tensors.hardware import has_native_bfloat16
from fairseq_syntax.model.kernels.packing import has_int8_products

BEAM, SENTENCES, TOKENS = 5, 32, 25
SPECIAL_SYMBOLS, EOS = 4, 2
Work = Callable[[], Any]


def compare_decoding(
    arch: str, vocabulary: int, device: str, rounds: int, sentences: int | None = None, with_ctranslate2: bool = True
) -> list[dict[str, Any]]:
    sentences = sentences or SENTENCES
    source = torch.randint(SPECIAL_SYMBOLS, vocabulary, (sentences, TOKENS), generator=torch.Generator().manual_seed(1))
    source[:, -1] = EOS
    precisions = ["bf16"] * has_native_bfloat16(torch.device(device)) + ["int8"] * has_int8_products(
        torch.device(device)
    )
    threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for language in ("en", "xx"):
            entries = (f"w{index} 1\n" for index in range(SPECIAL_SYMBOLS, vocabulary))
            (folder / f"dict.{language}.txt").write_text("".join(entries))
        work = {stock(arch).name: _fairseq(stock(arch), None, folder, source, device)}
        for precision in ["fp32", *precisions]:
            work[f"{arch}, {precision}"] = _fairseq(ours(arch), precision, folder, source, device)
        if device == "cuda":
            work[stock(arch, "--fp16").name] = _fairseq(stock(arch, "--fp16"), None, folder, source, device)
            work[f"{arch}, fp16"] = _fairseq(ours(arch, "--fp16"), "fp32", folder, source, device)
        if with_ctranslate2 and arch.startswith("transformer"):
            work |= dict(_ctranslate2(stock(arch), folder, source, device))
        torch.set_num_threads(1)
        try:
            return rates(in_turns(work, device, rounds), sentences, "sentences/s")
        finally:
            torch.set_num_threads(threads)


def _config(contender: Contender, folder: Path, device: str) -> Any:
    return Contender(contender.name, f"{contender.flags} -s en -t xx").config(folder, device)


def _fairseq(contender: Contender, precision: str | None, folder: Path, source: torch.Tensor, device: str) -> Work:
    """The calls that fairseq-generate makes."""
    cfg = _config(contender, folder, device)
    cfg.generation.beam, cfg.generation.min_len, cfg.generation.max_len_b = BEAM, TOKENS - 1, TOKENS - 1
    if precision:
        cfg.task.precision, cfg.task.path = precision, "untrained"
        cfg.task.graphs = "on" if device == "cuda" else "off"  # so that the plain path is never timed in their place
    task = tasks.setup_task(cfg.task)
    model = task.build_model(cfg.model).to(device, torch.float16 if cfg.common.fp16 else torch.float32)
    model.prepare_for_inference_(cfg)
    net_input = {"src_tokens": source.to(device), "src_lengths": torch.full([len(source)], TOKENS, device=device)}
    return partial(
        task.inference_step, task.build_generator([model], cfg.generation), [model], {"net_input": net_input}
    )


def _ctranslate2(contender: Contender, folder: Path, source: torch.Tensor, device: str) -> Iterator[tuple[str, Work]]:
    """The stock model in each of the types that CTranslate2 has on this device."""
    if not importlib.util.find_spec("ctranslate2"):
        print("CTranslate2 is not installed, so its rows are left out.", file=sys.stderr)
        return
    import ctranslate2

    cfg = _config(contender, folder, device)
    cfg.checkpoint.no_save_optimizer_state = True
    task = tasks.setup_task(cfg.task)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    trainer.save_checkpoint(str(folder / "stock.pt"), {"train_iterator": {"epoch": 1}})
    converted = ctranslate2.converters.FairseqConverter(str(folder / "stock.pt"), str(folder)).convert(
        str(folder / "ct2")
    )
    sentences = [[f"w{index}" for index in row[:-1]] for row in source.tolist()]
    search = {"beam_size": BEAM, "min_decoding_length": TOKENS, "max_decoding_length": TOKENS}
    try:
        for kind in sorted(ctranslate2.get_supported_compute_types(device) - {"int8"}):  # another name for one of them
            translator = ctranslate2.Translator(converted, device, compute_type=kind, intra_threads=1)
            translator.translate_batch(sentences[:1], max_decoding_length=1)
            yield f"CTranslate2, {kind}", partial(translator.translate_batch, sentences, **search)
    except RuntimeError as error:  # it may be built for another CUDA than torch's
        print(f"CTranslate2 does not run here ({error}), so its rows are left out.", file=sys.stderr)
