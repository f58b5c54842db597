"""Reading back what a summary needs from the file that `compare --json` wrote."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.inputs.details import Counts, Details, read_counts, read_system
from fairseq_syntax.evaluation.report.findings import FORMAT_VERSION
from fairseq_syntax.evaluation.scoring.noise import Noise
from fairseq_syntax.evaluation.scoring.power import Power
from fairseq_syntax.evaluation.scoring.significance import NO_VERDICT, Difference, Score

Pair = tuple[str, str]


@dataclass
class StoredReport:
    """Its figures are BLEU unless named otherwise. An earlier release may fill no field after `differences`."""

    name: str
    signature: str
    sentences: int
    scores: dict[str, Score]
    differences: dict[Pair, Difference]
    powers: dict[Pair, Power]
    noises: dict[Pair, Noise]
    failures: dict[str, list[str]]  # by system
    warnings: list[str]
    reliance: dict[str, tuple[Difference, float]]  # by system, the change in BLEU and the share of changed lines
    sources_in_training: int
    chrf: dict[str, Score]  # empty if it was not asked for
    chrf_signature: str
    scoring_notes: list[str]
    corpus_counts: dict[str, Counts]
    details: dict[str, Details]  # by system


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
    scores = {system["name"]: Score(**system["scores"]["BLEU"]) for system in systems}
    failures = {system["name"]: system.get("failures", []) for system in systems}

    def difference(by_metric: dict[str, Any], *names: str) -> Difference:
        """Earlier releases ignored the luck of any single seed, and gave verdicts to systems that had failed."""
        has_single_seed = any(len(scores[system].seeds) == 1 for system in names)
        found = Difference(**{"ignores_training_luck": has_single_seed, **by_metric["BLEU"]})
        return replace(found, verdict=NO_VERDICT) if any(failures[system] for system in names) else found

    pairs = {(comparison["system"], comparison["against"]): comparison for comparison in comparisons}
    reliances = {reliance["system"]: reliance for reliance in report.get("reliance", ())}
    shows_chrf = "chrF" in report["signatures"] and "scoring_notes" in report  # earlier reports keep their summary
    return StoredReport(
        name,
        str(report["signatures"]["BLEU"]),
        int(report["sentences"]),
        scores,
        {pair: difference(c["differences"], *pair) for pair, c in pairs.items()},
        {pair: Power(**c["power"]) for pair, c in pairs.items() if c.get("power")},
        {pair: Noise(**c["noise"]) for pair, c in pairs.items() if c.get("noise")},
        failures,
        warnings + report.get("warnings", []),
        {system: (difference(r["changes"], system), float(r["changed"])) for system, r in reliances.items()},
        report.get("sources_in_training") or 0,
        {system["name"]: Score(**system["scores"]["chrF"]) for system in systems if shows_chrf},
        str(report["signatures"].get("chrF", "")),
        report.get("scoring_notes", []),
        read_counts(report.get("corpus_counts", {}), name),
        {system["name"]: _details(system, name) for system in systems},
    )


def _details(system: dict[str, Any], origin: str) -> Details:
    """Those that a summary shows. A later release may have stored others, which are no reason to refuse the report."""
    stored = system.get("details", {})
    return read_system({key: stored.get(key) for key in ("syntax", "control", "curves")}, system["name"], origin)
