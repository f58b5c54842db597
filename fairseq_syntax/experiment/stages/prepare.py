"""The prepare stage: the data-bin, and then its layers one after another."""

from collections.abc import Iterator
from functools import partial

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.inputs.corpus import DATA
from fairseq_syntax.experiment.inputs.data_bin import PREPARE, STATES, TEXT, Bin, has_live_parser, layer_title
from fairseq_syntax.experiment.inputs.origins import needed_layers, possible_layers
from fairseq_syntax.experiment.inputs.parsers import SOURCES, parser_title
from fairseq_syntax.experiment.running.actions import Command
from fairseq_syntax.experiment.running.steps import DONE, Job, Step
from fairseq_syntax.experiment.systems.kinds import LayerChoice, System


def prepare_jobs(experiment: Experiment) -> list[Job]:
    """A data-bin has one writer at a time, so its jobs take turns."""
    layers = possible_layers(experiment)
    first_parsers = [SOURCES] * bool(layers) + [parser_title(STATES)] * has_live_parser(experiment)
    jobs = [Job(TEXT, [DATA, *first_parsers], partial(_text_steps, experiment), gpus=0)]
    for layer in layers:
        needs, turn = [TEXT, parser_title(layer)], [jobs[-1].name]
        shards = [
            Job(_shard_title(layer, shard), needs, partial(_shard_steps, experiment, layer, shard), after=turn)
            for shard in (range(experiment.shards) if experiment.shards > 1 else ())
        ]
        steps = partial(_layer_steps, experiment, layer)
        merging = Job(
            layer_title(layer), needs + [job.name for job in shards], steps, gpus=0 if shards else 1, after=turn
        )
        jobs += [*shards, merging]
    return jobs


def needs_of(system: System) -> list[str]:
    """The jobs that make what it trains on."""
    return [TEXT, *map(layer_title, system.layers.values())]


def _shard_title(layer: LayerChoice, shard: int) -> str:
    return f"parse {layer}, shard {shard}"


def _text_steps(experiment: Experiment) -> Iterator[Step]:
    yield Bin(experiment).text_step()


def _layer_steps(experiment: Experiment, layer: LayerChoice) -> Iterator[Step]:
    if layer in needed_layers(experiment) and (step := Bin(experiment).layer(layer).step):
        yield step


def _shard_steps(experiment: Experiment, layer: LayerChoice, shard: int) -> Iterator[Step]:
    """A shard parses its part of the text ahead, and the layer's own step merges the parts."""
    if layer not in needed_layers(experiment):
        return
    whole = Bin(experiment).layer(layer)
    if whole.parser and whole.step and not whole.step.is_done():
        command = Command([*PREPARE, *whole.flags, "--num-shards", experiment.shards, "--shard-id", shard])
        stamp = whole.step.folder / "shards" / f"{whole.name}.{shard}-of-{experiment.shards}" / DONE
        yield Step(_shard_title(layer, shard), whole.identity, stamp, [command])
