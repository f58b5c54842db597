"""A Transformer that reads no syntax, in the one form that each library's writer takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq.models import ARCH_MODEL_NAME_REGISTRY
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.export.folder import Member
from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.model.architectures.options import architecture, as_flag
from fairseq_syntax.model.backbones.transformer import TRANSFORMER
from fairseq_syntax.model.start.base_model import backbone_settings
from fairseq_syntax.model.start.stock import STOCK_TRANSFORMERS, build_stock, stock_settings, stock_weights

POSITIONS = 2048  # these libraries keep sinusoids in a table
OWN_FORMAT = "Export it without --format."


@dataclass
class PlainTransformer:
    path: Path  # this and `library` are for messages
    library: str
    settings: dict[str, Any]  # one for each field of our Transformer's config
    weights: dict[str, Tensor]
    task: TranslationTask
    source: Pipeline
    target: Pipeline
    search: dict[str, Any]

    def refusal(self, option: str) -> InputError:
        value = self.settings[option]
        return InputError(
            f"{self.path} has {as_flag(option, value)}, which {self.library} cannot express. {OWN_FORMAT}"
        )


def settings_and_weights(
    member: Member, task: TranslationTask, path: Path, library: str
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    model, arch = member.model, architecture(member.config)
    if isinstance(model, SyntaxModel) and (model.feeds or not model.method_class.translates_as_the_baseline()):
        raise InputError(
            f"{path} is a {arch} model, which reads syntax, and {library} has no input for it. {OWN_FORMAT}"
        )
    if isinstance(model, SyntaxModel) and model.backbone is TRANSFORMER:
        return backbone_settings(model.config, TRANSFORMER), model.state_dict()
    if ARCH_MODEL_NAME_REGISTRY.get(arch) not in STOCK_TRANSFORMERS:
        raise InputError(
            f"{path} is a {arch} model, and only a Transformer can be exported for {library}. {OWN_FORMAT}"
        )
    stock = build_stock(member.config, model.state_dict(), task, path)
    return stock_settings(stock), stock_weights(stock)
