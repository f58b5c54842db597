"""The class of model for each kind of system."""

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.models.base import Model
from fairseq_syntax.experiment.models.grafted import GraftedModel
from fairseq_syntax.experiment.models.neural import NeuralModel
from fairseq_syntax.experiment.models.statistical import StatisticalModel
from fairseq_syntax.experiment.settings.trials import Trial
from fairseq_syntax.experiment.systems.kinds import (
    GraftedSystem,
    NeuralSystem,
    StatisticalSystem,
    System,
    UntouchedSystem,
)

MODEL_CLASSES: dict[type[System], type[Model]] = {
    NeuralSystem: NeuralModel,
    UntouchedSystem: NeuralModel,
    GraftedSystem: GraftedModel,
    StatisticalSystem: StatisticalModel,
}


def model_of(experiment: Experiment, system: System, seed: int, trial: Trial) -> Model:
    return MODEL_CLASSES[type(system)](experiment, system, seed, trial)
