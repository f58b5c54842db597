"""Reading what fairseq logs while it trains, in its simple format or in JSON."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from fairseq_syntax.evaluation.inputs.curves import Curve

# The logger's name stands as Hydra writes it, or as fairseq does.
RECORD = re.compile(r"(?:\]\[|\| )(?P<tag>train_inner|valid)(?:\]\[INFO\] -| \|) (?P<text>.*)")
FIELD = re.compile(r"(?:^|[ |])(?P<name>[A-Za-z]\w*)[= ](?P<value>-?[0-9][0-9.e+-]*|nan|inf)(?=$|,| \|)")
MOST_POINTS = 100  # of a curve in a report


@dataclass
class Record:
    is_dev: bool
    fields: dict[str, float]

    @property
    def update(self) -> int:
        return int(self.fields["num_updates"])

    @property
    def loss(self) -> float:
        """Of the translation alone and without label smoothing, so that it is comparable between systems."""
        return self.fields.get("nll_loss", self.fields["loss"])


def read_record(line: str) -> Record | None:
    """None for any line but a whole report on the latest updates or on the dev set."""
    if not (match := RECORD.search(line)):
        return None
    text, fields = match["text"].strip(), {}
    with suppress(ValueError):  # a kill can cut a line
        for name, value in json.loads(text).items() if text.startswith("{") else FIELD.findall(text):
            with suppress(ValueError, TypeError):
                fields[name.removeprefix("valid_")] = float(value)
    return Record(match["tag"] == "valid", fields) if fields.keys() >= {"loss", "num_updates"} else None


def read_curve(lines: Iterable[str], seed: int) -> Curve:
    """A resumed training repeats the updates since its last checkpoint. The later attempt counts."""
    training: list[Record] = []
    dev: list[Record] = []
    for record in filter(None, map(read_record, lines)):
        # Within one attempt, the dev set is scored after the update of the same number.
        _drop_from(training, record.update + record.is_dev)
        _drop_from(dev, record.update)
        (dev if record.is_dev else training).append(record)
    return Curve(seed, _points(training), _points(dev))


def _drop_from(records: list[Record], update: int) -> None:
    while records and records[-1].update >= update:
        records.pop()


def _points(records: list[Record]) -> list[tuple[int, float]]:
    """At even steps that end with the last."""
    points = [(record.update, record.loss) for record in records if math.isfinite(record.loss)]
    return points[:: -max(math.ceil(len(points) / MOST_POINTS), 1)][::-1]
