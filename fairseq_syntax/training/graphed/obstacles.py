"""The options and models with which training cannot run in graphs."""

from fairseq.models import BaseFairseqModel, FairseqEncoder
from fairseq.tasks import FairseqTask
from fairseq.trainer import Trainer
from torch.nn.modules.batchnorm import _BatchNorm

from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.model.backbones.transformer.layers import Layers
from fairseq_syntax.training.criterion import FusedCriterion
from fairseq_syntax.training.optimizer import FusedAdam

ALLOWED_BACKENDS = ("pytorch_ddp", "c10d", "legacy_ddp", "no_c10d")


def obstacle(trainer: Trainer, our_task: type[FairseqTask]) -> str | None:
    """Name the first thing that graphs cannot do as fairseq's trainer would, or return None."""
    cfg, model, criterion = trainer.cfg, trainer.get_model(), trainer.get_criterion()
    devices, layers = cfg.distributed_training, [part for part in model.modules() if isinstance(part, Layers)]
    parts = [part for part in model.modules() if not isinstance(part, BaseFairseqModel | FairseqEncoder)]
    flags = {
        "--fp16": cfg.common.fp16,
        "--amp": cfg.common.amp,
        "--store-ema": cfg.ema.store_ema,
        "--use-bmuf": cfg.optimization.use_bmuf,
        "--quantization-config-path": cfg.common.quantization_config_path,
        f"--ddp-backend {devices.ddp_backend}": str(devices.ddp_backend) not in ALLOWED_BACKENDS,
        "--ddp-comm-hook": str(devices.ddp_comm_hook) != "none",
        "--zero-sharding": str(devices.zero_sharding) != "none",
        "--heartbeat-timeout": devices.heartbeat_timeout > 0,
        "--broadcast-buffers": devices.broadcast_buffers,
        f"--valid-subset {cfg.dataset.train_subset}": cfg.dataset.train_subset in cfg.dataset.valid_subset.split(","),
        "--checkpoint-activations": any(each.recomputes for each in layers),
        "--report-accuracy or --ignore-prefix-size": getattr(criterion, "needs_logits", False),
    }
    obstacles = {
        "the model is not one of fairseq-syntax": not isinstance(model, SyntaxModel),
        **{f"it has {flag}": is_given for flag, is_given in flags.items()},
        "the optimizer is not fused_adam": type(trainer.optimizer) is not FusedAdam,
        "the criterion is not fused_label_smoothed_cross_entropy": type(criterion) is not FusedCriterion,
        "the task has steps of its own": any(
            getattr(type(trainer.task), name) is not getattr(our_task, name)
            for name in ("train_step", "optimizer_step", "reduce_metrics", "load_dataset", "get_batch_iterator")
        ),
        "layer drop chooses other layers in each pass": any(each.layerdrop for each in layers),
        "a batch norm would count the padding": any(isinstance(part, _BatchNorm) for part in parts),
        "a module follows the number of updates": any(hasattr(part, "set_num_updates") for part in parts),
    }
    return next((reason for reason, holds in obstacles.items() if holds), None)
