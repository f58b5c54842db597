"""The experiment that has finished in the fixture `finished`, and the titles of its steps."""

from pathlib import Path

from experiments import OWN

from fairseq_syntax.cli.experiment import experiment_options
from fairseq_syntax.cli.main import argument_parser
from fairseq_syntax.experiment.run import plan

STORED = Path(__file__).parent / "stored"
TRAIN, GENERATE = "train sawr, seed 1", "generate valid with sawr, seed 1"
TUNE = "decode valid to tune sawr, seed 1"
USUAL = [*OWN, "--data", "data", "--default-treebanks", "trees", "--methods", "sawr,forest_soa", "--dev-only"]


def planned(*arguments):
    return plan(experiment_options(argument_parser(["experiment"]).parse_args(["experiment", *map(str, arguments)])))
