"""--outside: other systems' translations, which join the report."""

from collections.abc import Sequence
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.words import split_sentence
from fairseq_syntax.evaluation.inputs.texts import filled_length, lines_of
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.syntax.parsers.tokenizing import looks_untokenized


def outside_files(options: ExperimentOptions, sets: Sequence[str], name: str) -> dict[str, Path]:
    """Each outside system's file for the set `name`. `sets` are the corpus's: valid, and then the test sets."""
    files = {}
    for system in options.outside:
        if system.name in files:
            raise InputError(f'--outside names "{system.name}" twice. Give each system a name of its own.')
        if len(system.files) not in (len(sets), 1 if options.dev_only else None):
            raise InputError(f"--outside {system.name} needs one file for each of {', '.join(sets)}, in this order.")
        files[system.name] = system.files[sets.index(name)]
    return files


def check_length(translations: Path, source: Path) -> None:
    """Blank lines at the end of either file do not count against it."""
    ours, theirs = list(lines_of(source)), list(lines_of(translations))
    if len(theirs) < filled_length(ours) or filled_length(theirs) > len(ours):
        raise InputError(
            f"{translations} has {len(theirs)} lines, but {source} has {len(ours)}. "
            "Give --outside one plain translation for each of its lines."
        )


def check_tokenized(translations: Path, references: Path) -> None:
    """Plain text would lose much of its score against references that came tokenized."""
    theirs, ours = ([split_sentence(line, "none") for line in lines_of(path)] for path in (translations, references))
    if looks_untokenized(theirs) and not looks_untokenized(ours):
        raise InputError(
            f"{translations} is plain text, but this corpus came tokenized. "
            f"Tokenize it as {references} is, or run the experiment on raw text."
        )
