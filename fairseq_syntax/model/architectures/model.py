"""The fairseq model behind every architecture, which joins one method to one backbone."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, cast

from fairseq.models import ARCH_MODEL_REGISTRY, FairseqEncoderDecoderModel
from fairseq.tasks import FairseqTask
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.languages import same_languages
from fairseq_syntax.model.added.form import AddedForm
from fairseq_syntax.model.architectures.decoder import SyntaxDecoder
from fairseq_syntax.model.architectures.encoder import SyntaxEncoder
from fairseq_syntax.model.architectures.frame import Frame, ids_of
from fairseq_syntax.model.architectures.objectives import Objectives
from fairseq_syntax.model.architectures.options import (
    EMBEDDING_FILES,
    FORMS,
    ModelConfig,
    as_flag,
    setting,
    update,
)
from fairseq_syntax.model.architectures.provenance import Provenance
from fairseq_syntax.model.backbones.base import Backbone
from fairseq_syntax.model.method import Feed, LayerBatch, Method, Scores, SyntaxSource

OBJECTIVES = "objectives."  # the start of their weights' names


class SyntaxModel(FairseqEncoderDecoderModel):
    method_class: ClassVar[type[Method]]
    backbone: ClassVar[Backbone]
    # The criterion looks for this attribute, because fairseq's distributed wrappers hide the class.
    takes_loss = True

    def __init__(self, encoder: SyntaxEncoder, decoder: SyntaxDecoder, config: ModelConfig) -> None:
        super().__init__(encoder, decoder)
        self.provenance = Provenance([encoder.dictionary, decoder.dictionary], [feed.layer for feed in self.feeds])
        self.resolved: dict[str, Any] = {}  # settings that were settled while it was built, for the checkpoint to keep
        self.objectives = Objectives()
        self.config = config  # with every default filled in, which the task's own config may lack
        self.lacks_targets = setting(config, "targets_weight") > 0  # until a task adds them

    @property
    def feeds(self) -> list[Feed]:
        return self.encoder.method.feeds

    @staticmethod
    def is_base_weight(name: str) -> bool:
        """Tell whether the model without syntax has this weight too."""
        return not name.startswith(("encoder.method.", "provenance.", OBJECTIVES))

    @classmethod
    def build_model(cls, cfg: Any, task: FairseqTask) -> "SyntaxModel":
        source = getattr(task, "data_bin", None)
        if source is None:
            cls._check_stock_task(cfg)
        resolved = cls._resolve(cfg, task)
        update(cfg, resolved)
        sizes = (cfg.encoder_embed_dim, cls.backbone.encoder.state_dim(cfg), cast(SyntaxSource, source))
        if cfg.syntax_form == "added" and cls.method_class is not Method:
            # The plain model comes first, so that a seed gives it the same weights as it gives the baseline.
            encoder, decoder = cls._build_halves(cfg, task, Method(cfg, *sizes))
            encoder.method = AddedForm(cfg, *sizes, cls.method_class, cls.backbone, cfg.addition_dropout)
        else:
            encoder, decoder = cls._build_halves(cfg, task, cls.method_class(cfg, *sizes))
            encoder.start_method()
        model = cls(encoder, decoder, cfg)
        model.resolved = resolved | encoder.method.resolved
        return model

    def add_objectives(self, source: SyntaxSource) -> None:
        """Add the losses that only training has. They come last, so that they change no other first weight."""
        self.objectives.build(self.encoder.method, self.config, self.backbone.encoder.state_dim(self.config), source)
        if (warmup := setting(self.config, "objective_warmup")) is None:
            warmup = 0 if setting(self.config, "base_model") else self.backbone.objective_warmup
        self.objectives.warm_up(warmup)
        self.lacks_targets = False

    def upgrade_state_dict_named(self, state_dict: dict[str, Tensor], name: str) -> None:
        super().upgrade_state_dict_named(state_dict, name)
        self.objectives.fit(state_dict, OBJECTIVES)

    @classmethod
    def _check_stock_task(cls, cfg: ModelConfig) -> None:
        """A baseline can train under fairseq's own task, but only from nothing."""
        if cls.method_class is not Method:
            raise InputError(
                "this architecture reads syntax, which only one task loads. Add --task syntax_translation."
            )
        for name in ("base_model", "freeze_base", *EMBEDDING_FILES):
            if setting(cfg, name):
                raise InputError(f"only one task reads {as_flag(name, True)}. Add --task syntax_translation.")

    @classmethod
    def _resolve(cls, cfg: ModelConfig, task: FairseqTask) -> dict[str, Any]:
        """Check the options, and return the defaults that depend on the task."""
        if (form := setting(cfg, "syntax_form")) not in FORMS:
            raise InputError(f"--syntax-form {form} is unknown. Choose {' or '.join(FORMS)}.")
        if not 0 <= (rate := setting(cfg, "addition_dropout")) < 1:
            raise InputError(f"--addition-dropout {rate} is no share. Give a number from 0 to below 1.")
        if not 0 <= (weight := setting(cfg, "targets_weight")) < math.inf:
            raise InputError(f"--targets-weight {weight} is no weight. Give 0 for no tree targets, or more.")
        if (warmup := setting(cfg, "objective_warmup") or 0) < 0:
            raise InputError(f"--objective-warmup {warmup} is no number of updates. Give 0 for no warm-up, or more.")
        if (own := getattr(cfg, "tokens_languages", "").split()) and not same_languages(
            own, [task.cfg.source_lang, task.cfg.target_lang]
        ):
            raise InputError(
                f"this model is set to translate from {own[0]} to {own[1]}, and the data-bin has other languages. "
                "To train it for those, give its checkpoint as --base-model."
            )
        resolved = {}
        for side, language in (("encoder", "source"), ("decoder", "target")):
            if not getattr(cfg, f"{side}_learned_pos", False):
                continue
            if (positions := setting(cfg, name := f"{side}_positions")) is None:
                resolved[name] = getattr(task.cfg, f"max_{language}_positions")
            elif positions < 1:
                raise InputError(f"{as_flag(name, positions)} learns no position. Give at least 1, or leave it out.")
        return resolved

    @classmethod
    def _build_halves(cls, cfg: Any, task: FairseqTask, method: Method) -> tuple[SyntaxEncoder, SyntaxDecoder]:
        before, after, opening = (
            ids_of(getattr(cfg, name, ""), dictionary)  # only the Transformer has these options
            for name, dictionary in (
                ("tokens_before_source", task.source_dictionary),
                ("tokens_after_source", task.source_dictionary),
                ("tokens_before_target", task.target_dictionary),
            )
        )
        frame = Frame(before, after) if len(before) or len(after) else None
        encoder = SyntaxEncoder(
            task.source_dictionary, cfg.encoder_embed_dim, method, cls.backbone.encoder(cfg, method), frame
        )
        left_padded = getattr(task.cfg, "left_pad_target", False)
        decoder = SyntaxDecoder(
            task.target_dictionary, cfg.decoder_embed_dim, cls.backbone.decoder(cfg, method), left_padded, opening
        )
        for name in (name for name in ("share_all_embeddings", "share_input_embeddings") if getattr(cfg, name, False)):
            if task.source_dictionary != task.target_dictionary:
                raise InputError(f"{as_flag(name, True)} needs one dictionary. Prepare with --joined-dictionary.")
            _tie(encoder.embed_tokens, decoder.embed_tokens, "--encoder-embed-dim")
        if cfg.share_all_embeddings or cfg.share_decoder_input_output_embed:
            _tie(decoder.output_projection, decoder.embed_tokens, "--decoder-out-embed-dim")
        if getattr(cfg, "pretrained_name", None):
            decoder.keep_the_form_of_its_family()
        tables = (encoder.embed_tokens, decoder.embed_tokens, decoder.output_projection)
        cls.backbone.initialize(nn.ModuleList([encoder, decoder]), [table.weight for table in tables])
        return encoder, decoder

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        syntax: dict[str, LayerBatch] | None = None,
        loss: Callable[[Tensor, nn.Linear], Any] | None = None,
        tally: Callable[[str, float | Tensor, Scores], None] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Return logits and further outputs, as any fairseq model does.

        The result of `loss` on the features and the output layer takes the logits' place. `tally` is told each
        objective's name, weight and scores. Both run in here so that distributed training sees the weights being used.
        """
        if self.training and self.lacks_targets:
            raise InputError("only one task loads the trees for --targets-weight. Add --task syntax_translation.")
        memory = self.encoder(src_tokens, src_lengths, syntax, with_token_states=tally is not None)
        states = memory.pop("token_states", None)
        features, extra = self.decoder.extract_features(prev_output_tokens, memory)
        if tally:
            for name, objective in self.objectives.by_name.items():
                scores = objective(states, src_lengths, *((syntax or {})[feed.key] for feed in objective.feeds))
                tally(name, self.objectives.weight_of(objective), scores)
                extra[f"{name}_scores"] = scores
        return loss(features, self.decoder.output_projection) if loss else self.decoder.output_layer(features), extra


def our_model_class(config: ModelConfig) -> type[SyntaxModel] | None:
    """Return the class of a config's architecture, or None for a stock or unknown one."""
    model_class = ARCH_MODEL_REGISTRY.get(getattr(config, "_name", None) or getattr(config, "arch", None))
    return model_class if model_class and issubclass(model_class, SyntaxModel) else None


def _tie(module: nn.Embedding | nn.Linear, embedding: nn.Embedding, flag: str) -> None:
    if module.weight.shape != embedding.weight.shape:
        raise InputError(f"shared embeddings need {flag} to equal --decoder-embed-dim.")
    module.weight = embedding.weight
