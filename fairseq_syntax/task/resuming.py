"""Checks that the checkpoint that training is about to load belongs to the model that it has built."""

from typing import Any

from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.architectures.model import SyntaxModel, our_model_class
from fairseq_syntax.model.architectures.options import (
    EMBEDDING_FILES,
    ModelConfig,
    architecture,
    as_flag,
    options_with_role,
    placeholders,
    setting,
    update,
)
from fairseq_syntax.model.method import Method
from fairseq_syntax.model.option import Role
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.model.parts.revision import opt_outs
from fairseq_syntax.model.start.base_model import backbone_settings

RESUME_FIX = "Give the same options to go on with it, or another --save-dir to start anew."
FINETUNE_FIX = (
    "Give the --arch and options that it was trained with. "
    "To add syntax to a model that has none, name it with --base-model instead."
)


def check_checkpoint(
    model: SyntaxModel, config: ModelConfig, checkpoint: dict[str, Any], path: str, resumes: bool
) -> None:
    """Refuse a checkpoint that does not suit the model.

    A run that `resumes` must have the same defining options. A run with a new optimizer only needs weights that fit.
    """
    saved, weights = checkpoint["cfg"].model, checkpoint["model"]
    model.provenance.checkpoint_name = path
    if _same_method(saved, model):
        model.provenance.check(weights, "provenance.")
    for settings in (saved, config):  # the run goes on without the revisions that its checkpoint lacks
        update(settings, opt_outs(model, weights))
    misfit = _misfit(model, weights)
    # Without its base, the model also loses settings that have no weights, such as the activation.
    lost_its_base = _lost_its_base(config, saved)
    cause = (_difference(model, config, saved) if resumes or misfit or lost_its_base else None) or misfit
    if cause and lost_its_base:
        raise InputError(
            f"{path} {cause}. It came from a base model, so give --base-model again. That file may be gone."
        )
    if cause:
        raise InputError(f"{path} {cause}. {RESUME_FIX if resumes else FINETUNE_FIX}")
    for name in EMBEDDING_FILES:
        if (file := setting(config, name)) and not getattr(saved, name, None):
            raise InputError(f"{path} brings its own embeddings. Leave out {as_flag(name, file)}.")
    if resumes and any(weights[name].shape != weight.shape for name, weight in _label_tables(model).items()):
        raise InputError(f"{path} has other labels than the data-bin. Add --reset-optimizer.")


def _same_method(saved: ModelConfig, model: SyntaxModel) -> bool:
    """Tell whether method and backbone are the same. A `_small` preset counts as its full-size architecture."""
    theirs = our_model_class(saved)
    return theirs is not None and (theirs.method_class, theirs.backbone) == (model.method_class, model.backbone)


def _lost_its_base(config: ModelConfig, saved: ModelConfig) -> bool:
    same = our_model_class(saved) and architecture(saved) == architecture(config)
    return bool(same and setting(saved, "base_model") and not setting(config, "base_model"))


def _difference(model: SyntaxModel, config: ModelConfig, saved: ModelConfig) -> str | None:
    """Describe the first defining option in which the checkpoint differs, as the middle of a message."""
    if not _same_method(saved, model):
        return f"is a {architecture(saved)} model, and this run trains {architecture(config)}"
    before, now = (_definition(model, settings) for settings in (saved, config))
    replaceable = placeholders(architecture(config)).items()
    for name in before:
        if before[name] != now[name] and (name, before[name]) not in replaceable:
            return f"was trained with {as_flag(name, before[name])}, and this run has {as_flag(name, now[name])}"
    return None


def _definition(model: SyntaxModel, config: ModelConfig) -> dict[str, Any]:
    """Return the options that make a model what it is. One that an older checkpoint lacks has its default."""
    arch = architecture(config)
    names = [name for role in (Role.MODEL, Role.LAYER, Role.TARGETS) for name in options_with_role(arch, role)]
    if model.method_class is Method:  # a baseline is the same in either form
        names.remove("syntax_form")
    backbone = backbone_settings(config, model.backbone)
    return {name: backbone.get(name, setting(config, name)) for name in names}


def _label_tables(model: SyntaxModel) -> dict[str, Tensor]:
    return {
        f"{name}.weight": table.weight for name, table in model.named_modules() if isinstance(table, LabelEmbedding)
    }


def _supplied_weights(model: SyntaxModel) -> set[str]:
    """Name the weights that a module gets from elsewhere if the checkpoint lacks them."""
    suppliers = ((name, module) for name, module in model.named_modules() if hasattr(module, "supplied_weights"))
    return {weight for name, module in suppliers for weight in module.supplied_weights(f"{name}.")}


def _misfit(model: SyntaxModel, weights: dict[str, Tensor]) -> str | None:
    """Describe the first weight that would not load, as the middle of a message."""
    tables, saved_names = _label_tables(model), set(model.state_dict())  # a method's hooks may add names or drop them
    needed = saved_names - _supplied_weights(model)
    for name, weight in model.named_parameters(remove_duplicate=False):
        if name in needed and name not in weights:
            return f"has no weight {name}"
        # A label table's rows are matched by name.
        if name in weights and weights[name].shape[name in tables :] != weight.shape[name in tables :]:
            return f"has {list(weights[name].shape)} values for {name}, where this model has {list(weight.shape)}"
    known = {*saved_names, *dict(model.named_parameters(remove_duplicate=False)), *dict(model.named_buffers())}
    return next((f"has a weight {name}, which this model lacks" for name in weights if name not in known), None)
