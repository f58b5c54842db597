"""--tensorboard: fairseq writes each training's curves into one folder of the experiment."""

import logging
from pathlib import Path

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.running.actions import shell
from fairseq_syntax_compat.running import check_tensorboard

logger = logging.getLogger(__name__)

SETTING = "common.tensorboard_logdir"


def announce_tensorboard(experiment: Experiment) -> None:
    """Before any work, say what to install, or else how to see the curves."""
    trials = (trial for trials in experiment.trials.values() for trial in trials)
    if experiment.options.tensorboard or any(trial.resolved.get(SETTING) for trial in trials):
        check_tensorboard()
    if experiment.options.tensorboard:
        logger.info("To watch the trainings, run: %s", shell("tensorboard", "--logdir", _folder(experiment)))


def tensorboard_settings(experiment: Experiment, run: Path) -> dict[str, Path]:
    """`run` lies in the experiment's folder and names the curves. TensorBoard would not follow a link to them."""
    return {SETTING: _folder(experiment) / run.relative_to(experiment.folder)} if experiment.options.tensorboard else {}


def _folder(experiment: Experiment) -> Path:
    return experiment.folder / "tensorboard"
