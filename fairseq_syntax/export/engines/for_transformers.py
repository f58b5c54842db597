"""A model for `transformers`: in the family that it came from, or in one that has its form."""

import json
import shutil
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.common.hugging_face.families import BART, MARIAN, MBART, PEGASUS, SIDES, Family, bart_options
from fairseq_syntax.common.hugging_face.hub import load_model, plain_config
from fairseq_syntax.corpus.text.pretrained.languages import prompt_of
from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text
from fairseq_syntax.export.engines.own_tokenizer import save_own_tokenizer
from fairseq_syntax.export.engines.plain import POSITIONS, PlainTransformer
from fairseq_syntax.export.engines.usage import Usage
from fairseq_syntax.export.translator import BEAM
from fairseq_syntax.model.architectures.decoder import NEVER
from fairseq_syntax.model.backbones.transformer.config import TransformerConfig
from fairseq_syntax.model.option import Role, role_of
from fairseq_syntax.model.start.pretrained import has_dictionaries_of
from fairseq_syntax.model.start.pretrained_weights import give_weights

FORMS = {"marian": MARIAN, "pegasus": PEGASUS, "bart": BART, "mbart": MBART}  # for our own models, by model type
TIED = "tie_word_embeddings"


def write_for_transformers(model: PlainTransformer, folder: Path, quantize: str | None) -> Usage:
    if quantize:
        raise InputError("transformers stores no weights in int8. Leave out --quantize, or give --format ctranslate2.")
    usage = Usage(model.source, model.target, ["torch", '"transformers>=5"', "sentencepiece"], ["import transformers"])
    if name := model.settings["pretrained_name"]:
        theirs, opening, prefix, codes = _as_its_base(model, Path(name), folder)
    else:
        theirs, opening, prefix, codes = _in_a_fitting_form(model, folder), [model.task.tgt_dict.eos()], "", ()
    config = theirs.config
    config.decoder_start_token_id = opening[0]
    # `early_stopping` gives fairseq's rule, which ends a search once a beam's worth of hypotheses have ended.
    theirs.generation_config = import_extra("transformers", "pretrained").GenerationConfig(
        **{"num_beams": BEAM, "early_stopping": True, "length_penalty": float(model.search.get("lenpen", 1))},
        **{"eos_token_id": config.eos_token_id, "pad_token_id": config.pad_token_id, "max_length": 512},
        decoder_start_token_id=opening[0],
        forced_bos_token_id=opening[1] if opening[1:] else None,
        suppress_tokens=[config.pad_token_id],
        begin_suppress_tokens=[config.eos_token_id],
    )
    theirs.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):  # which are written for their owner alone
        shutil.copymode(folder / "config.json", weights)
    if name and TIED in (original := plain_config(Path(name))):  # other engines go by it, and T5's config forgets it
        saved = json.loads((folder / "config.json").read_bytes())
        (folder / "config.json").write_text(json.dumps(saved | {TIED: original[TIED]}, indent=2), encoding="utf-8")
    usage.setup += [
        f"tokenizer = transformers.AutoTokenizer.from_pretrained(folder{f', src_lang={codes[0]!r}' if codes else ''})",
        "model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)",
    ]
    texts = f"[{prefix!r} + line for line in lines]" if prefix else "lines"
    usage.body = [
        f'inputs = tokenizer({texts}, padding=True, return_tensors="pt")',
        usage.limit(model.search, "inputs.input_ids.size(1)"),
        f"found = model.generate(**inputs, max_length=limit)[:, {len(opening)}:]",
        "lines = tokenizer.batch_decode(found, skip_special_tokens=True)",
    ]
    return usage


def _as_its_base(model: PlainTransformer, name: Path, folder: Path) -> tuple[Any, list[int], str, tuple[str, ...]]:
    """The base gives its config and its tokenizer, so that the export can stand wherever the base stood."""
    try:
        text, theirs = pretrained_text(name), load_model(name)
    except InputError as error:
        raise InputError(
            f"{model.path} needs its base model here. If that has moved, give --base-model. {error}"
        ) from None
    if not has_dictionaries_of(text, model.task) or _misfits(text.family, theirs.config, model):
        raise InputError(f"{model.path} did not come from {name}. Name its base model with --base-model.")
    source, target = text.vocabularies
    prompt = prompt_of(text, tuple(model.settings["tokens_languages"].split()))
    give_weights(model.weights, theirs, text.family, (source.rows, target.rows))
    text.tokenizer.clean_up_tokenization_spaces = False  # it would change the spaces that the model wrote
    text.tokenizer.save_pretrained(folder)
    return theirs, prompt.before_target, prompt.prefix, prompt.codes


def _in_a_fitting_form(model: PlainTransformer, folder: Path) -> Any:
    transformers, dictionary = import_extra("transformers", "pretrained"), model.task.tgt_dict
    options = bart_options(model.settings) | {
        "max_position_embeddings": model.settings["encoder_positions"] or POSITIONS
    }
    options |= {f"{role}_token_id": getattr(dictionary, role)() for role in ("bos", "pad", "eos")}
    options |= {TIED: False, "forced_eos_token_id": None, "decoder_start_token_id": dictionary.eos()}
    misfits = {
        kind: _misfits(form, transformers.AutoConfig.for_model(kind, **options), model) for kind, form in FORMS.items()
    }
    if misfits[kind := min(misfits, key=lambda kind: len(misfits[kind]))]:
        raise model.refusal(misfits[kind][0])
    size, source_rows, target_rows = save_own_tokenizer(model, folder)
    options |= {"vocab_size": size} | ({"share_encoder_decoder_embeddings": False} if kind == "marian" else {})
    theirs = transformers.AutoModelForSeq2SeqLM.from_config(transformers.AutoConfig.for_model(kind, **options))
    with torch.no_grad():  # a token that a side lacks is unknown to the encoder, and never written by the decoder
        for weight in (weight for weight in theirs.parameters() if weight.requires_grad):
            weight.zero_()
        theirs.get_encoder().embed_tokens.weight[:] = model.weights["encoder.embed_tokens.weight"][dictionary.unk()]
        theirs.final_logits_bias.fill_(NEVER)
    give_weights(model.weights, theirs, FORMS[kind], (source_rows, target_rows))
    return theirs


def _misfits(family: Family, config: Any, model: PlainTransformer) -> list[str]:
    """List our settings that a model of this family with this config has otherwise. Tied tables can be copied."""
    theirs = asdict(TransformerConfig()) | family.settings(config)
    names = [field.name for field in fields(TransformerConfig) if role_of(field) is Role.MODEL]
    unused = ("share_", "tokens_", *(f"{side}_positions" for side in SIDES if not theirs[f"{side}_learned_pos"]))
    same = {"gelu_fast": "gelu_accurate"}
    return [
        name
        for name in names
        if not name.startswith(unused) and theirs[name] != same.get(model.settings[name], model.settings[name])
    ]
