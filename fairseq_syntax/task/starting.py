"""Building a model for training: from a base model, from files of embeddings, or from nothing."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fairseq import checkpoint_utils
from fairseq.tasks.translation import TranslationTask

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import is_pretrained
from fairseq_syntax.model.architectures.model import SyntaxModel, our_model_class
from fairseq_syntax.model.architectures.options import (
    ModelConfig,
    architecture,
    as_flag,
    default,
    defaults_of,
    note_given_options,
    setting,
    update,
    was_given,
)
from fairseq_syntax.model.backbones.recurrent import RECURRENT
from fairseq_syntax.model.start.base_model import BaseModel, backbone_settings, fingerprint_base
from fairseq_syntax.model.start.embeddings import load_embeddings
from fairseq_syntax.model.start.training_text import check_unknown_tokens, start_at_frequencies

logger = logging.getLogger(__name__)

LAST_CHECKPOINT = "checkpoint_last.pt"
LAYER_DROP = ("encoder_layerdrop", "decoder_layerdrop")


def start_model(
    config: ModelConfig, model_class: type[SyntaxModel], task: TranslationTask, build: Callable[[], SyntaxModel]
) -> SyntaxModel:
    """Build a model and give it its first weights.

    `build` makes the model that `config` describes. It is called after any base model's settings are written there.
    """
    note_given_options(config)  # for a config that a program made
    base_path, frozen = setting(config, "base_model"), setting(config, "freeze_base")
    if frozen and not base_path:
        raise InputError("--freeze-base needs a trained model to freeze. Add --base-model CHECKPOINT.")
    if frozen and model_class.method_class.translates_as_the_baseline():
        raise InputError(
            f"{architecture(config)} translates with the base's weights alone, "
            "so --freeze-base would leave nothing to train. Leave it out."
        )
    if not base_path:
        _take_defaults_of_form(config)
        model = build()
        if not _checkpoint_to_restore(task):
            _load_embeddings(model, config)
            if model_class.backbone is RECURRENT and not setting(config, "no_frequency_bias"):
                start_at_frequencies(model.decoder.output_projection.bias, task)
        return model
    if (base := _base_of_earlier_run(config, task)) is None:
        base = BaseModel.read(Path(base_path), task)
        check_unknown_tokens(task, base.path)
        update(config, {"base_fingerprint": fingerprint_base(base.path)})
    if frozen and model_class.backbone is base.backbone:
        base = _without_layer_drop(base, config)
    base.shape(config, model_class)
    _take_defaults_of_form(config)
    model = build()
    if base.weights:
        base.load_into(model)
        logger.info("the model starts as %s", base.path)
    for name, weight in model.named_parameters():
        if frozen and model.is_base_weight(name):
            weight.requires_grad = False
    return model


def _take_defaults_of_form(config: ModelConfig) -> None:
    """Write the defaults that the config's form changes into it, so that the checkpoint keeps them."""
    for name, value in defaults_of(architecture(config), setting(config, "syntax_form")).items():
        if value != default(config, name) and not was_given(config, name):
            update(config, {name: value})


def _without_layer_drop(base: BaseModel, config: ModelConfig) -> BaseModel:
    """Turn layer drop off for --freeze-base, where a step that drops the addition's layers would train nothing."""
    names = [name for name in LAYER_DROP if name in base.settings]
    for name in names:
        if rate := setting(config, name):
            raise InputError(
                f"under --freeze-base, a step that drops layers may train nothing. Leave out {as_flag(name, rate)}."
            )
        if rate := base.settings[name]:
            logger.info("the base's %s is left out, since the layers are frozen", as_flag(name, rate))
    return replace(base, settings=base.settings | dict.fromkeys(names, 0.0))


def _checkpoint_to_restore(task: TranslationTask) -> Path | None:
    """Return the file that fairseq will load over the new model's weights, if there is one."""
    cfg = task.cfg
    with_suffix = cfg.restore_file.replace(".pt", f"{cfg.checkpoint_suffix}.pt")
    if cfg.restore_file != LAST_CHECKPOINT:
        candidates = [with_suffix]
    else:
        candidates = [Path(cfg.save_dir, with_suffix), cfg.continue_once, cfg.finetune_from_model]
    return next((Path(name) for name in candidates if name and Path(name).is_file()), None)


def _base_of_earlier_run(new_config: ModelConfig, task: TranslationTask) -> BaseModel | None:
    """Take the base's settings from the checkpoint of a run that goes on, so that the base file may be gone."""
    if (path := _checkpoint_to_restore(task)) is None:
        return None
    config = checkpoint_utils.load_checkpoint_to_cpu(str(path))["cfg"].model
    if (earlier := our_model_class(config)) is None or not setting(config, "base_model"):
        return None
    named, fingerprint = new_config.base_model, setting(config, "base_fingerprint")
    if named == config.base_model:  # the same command goes on, whatever has become of that file
        logger.info("%s already holds its base model, so --base-model is not read again", path)
    elif (
        fingerprint and (is_pretrained(named) or Path(named).is_file()) and fingerprint_base(Path(named)) != fingerprint
    ):
        raise InputError(
            f"{path} came from {config.base_model}, and {named} is another model. "
            "Give that first --base-model to go on, or start anew without this checkpoint."
        )
    else:  # the base was moved, copied or deleted
        logger.warning("%s came from %s and goes on, so %s is not read", path, config.base_model, named)
    update(new_config, {"base_model": config.base_model, "base_fingerprint": fingerprint})
    return BaseModel(path, earlier.backbone, backbone_settings(config, earlier.backbone), weights={})


def _load_embeddings(model: SyntaxModel, config: ModelConfig) -> None:
    paths = {side: setting(config, f"{side}_embed_path") for side in ("encoder", "decoder")}
    if setting(config, "share_all_embeddings") and len(set(paths.values()) - {None}) > 1:
        raise InputError("--share-all-embeddings makes one table. Give --encoder-embed-path alone.")
    for side, path in paths.items():
        if path:
            half = getattr(model, side)
            load_embeddings(Path(path), half.embed_tokens, half.dictionary, side)
            model.encoder.start_method()
