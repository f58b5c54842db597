"""How many pairs each split kept and dropped, for the report and for counts.json."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

COUNTS = "counts.json"


@dataclass
class Tally:
    name: str  # of a split, or of one of the corpora in train
    kept: int = 0
    also_in_train: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by cause
    is_cut_off: bool = False
    corpora: list["Tally"] = field(default_factory=list)  # the parts of the sum, if there are several

    def __str__(self) -> str:
        parts = [f"{self.name}: {self.kept} pairs", *(f"dropped {count} {why}" for why, count in self.dropped.items())]
        if self.is_cut_off:
            parts.append("cut off from the training text")
        if self.also_in_train:
            parts.append(f"{self.also_in_train} with a source that is also in train")
        return ", ".join(parts)

    def lines(self) -> list[str]:
        return [str(self), *(f"  from {corpus}" for corpus in self.corpora)]

    def as_json(self) -> dict[str, Any]:
        content: dict[str, Any] = {"kept": self.kept, "dropped": self.dropped, "also_in_train": self.also_in_train}
        if self.is_cut_off:
            content["cut_off"] = True
        if self.corpora:
            content["corpora"] = [{"name": c.name, "kept": c.kept, "dropped": c.dropped} for c in self.corpora]
        return content


def total(name: str, corpora: list[Tally]) -> Tally:
    dropped = sum((corpus.dropped for corpus in corpora), Counter[str]())
    return Tally(name, sum(c.kept for c in corpora), dropped=dropped, corpora=corpora if len(corpora) > 1 else [])


def save_counts(folder: Path, tallies: list[Tally]) -> None:
    content = json.dumps({tally.name: tally.as_json() for tally in tallies}, indent=1)
    (folder / COUNTS).write_text(content + "\n", encoding="utf-8")
