"""Reading back what a summary needs from the file that `compare --json` wrote."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError
from fairseq_syntax.evaluation.power import Power
from fairseq_syntax.evaluation.report import FORMAT_VERSION
from fairseq_syntax.evaluation.significance import Difference, Score

Pair = tuple[str, str]


@dataclass
class StoredReport:
    """All its figures are BLEU. The report of an earlier release has nothing in the fields after `differences`."""

    name: str
    signature: str
    sentences: int
    scores: dict[str, Score]
    differences: dict[Pair, Difference]
    powers: dict[Pair, Power]
    failures: dict[str, list[str]]  # by system
    warnings: list[str]
    reliance: dict[str, tuple[Difference, float]]  # by system, the change in BLEU and the share of changed lines
    sources_in_training: int


def read_report(path: Path) -> StoredReport:
    try:
        content = json.loads(path.read_bytes())
        if "systems" in content and (version := int(content["format_version"])) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, newer than {FORMAT_VERSION}. Upgrade fairseq-syntax."
            )
        return _stored(path.stem, content)
    except (ValueError, LookupError, TypeError, AttributeError):
        # It may be any file of the user's, so the message must not advise deleting it.
        raise InputError(
            f"{path} is no report, or not a whole one. Name a file that `fairseq-syntax compare --json` wrote."
        ) from None


def _stored(name: str, report: dict[str, Any]) -> StoredReport:
    systems, comparisons = report["systems"], report["comparisons"]
    warnings = [f"{s['name']}: {warning}" for s in systems for warning in s.get("details", {}).get("warnings", ())]
    return StoredReport(
        name,
        str(report["signatures"]["BLEU"]),
        int(report["sentences"]),
        {system["name"]: Score(**system["scores"]["BLEU"]) for system in systems},
        {(c["system"], c["against"]): Difference(**c["differences"]["BLEU"]) for c in comparisons},
        {(c["system"], c["against"]): Power(**c["power"]) for c in comparisons if c.get("power")},
        {system["name"]: system.get("failures", []) for system in systems},
        warnings + report.get("warnings", []),
        {r["system"]: (Difference(**r["changes"]["BLEU"]), float(r["changed"])) for r in report.get("reliance", ())},
        report.get("sources_in_training") or 0,
    )
