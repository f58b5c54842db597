"""Finding the user's languages among the names of files, columns and keys."""

import re
from collections.abc import Iterable, Sequence

from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.corpus import Languages
from fairseq_syntax.text.languages import base_language

ROLES = (("source", "src"), ("target", "tgt", "trg"))
LONGEST_CODE = 35  # as BCP 47 advises. A cell of text is no code, and is not looked up.
LISTED = 8  # names in a message


def stem_and_ending(name: str) -> tuple[str, str]:
    """Cut "train.tsv.gz" into "train" and ".tsv"."""
    stem, dot, ending = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
    return (stem, dot + ending) if dot else (ending, "")


def naming(language: str, names: Iterable[str], languages: Languages) -> list[str]:
    """Return the names that may mean this one of the languages. Its exact code wins over others of its language."""
    codes = [name for name in names if len(name) <= LONGEST_CODE]
    if exact := [code for code in codes if spelling(code) == spelling(language)]:
        return exact
    taken = set(map(spelling, languages))
    return [c for c in codes if spelling(c) not in taken and base_language(spelling(c)) == base_language(language)]


def spelling(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def the_name(language: str, names: Sequence[str], languages: Languages, place: object) -> str:
    """Return the one name that means this language."""
    found = naming(language, names, languages)
    if not found:
        raise InputError(
            f"{place}: there is no text in {language}, only {listed(names) or 'nothing'}. "
            "Check the language's code, and add the text or remove the pair."
        )
    if len(found) > 1:
        fix = "Name the language by one of these codes" if len(set(map(spelling, found))) > 1 else "Keep only one"
        raise InputError(f"{place}: {language} may be any of {listed(found)}. {fix}.")
    return found[0]


def both_names(names: Sequence[str], languages: Languages, place: object) -> dict[str, str]:
    """Return the name of each of the two languages."""
    found = {language: the_name(language, names, languages, place) for language in languages}
    if len(set(found.values())) == 1:
        raise InputError(f"{place}: {found[languages[0]]} may be {' or '.join(languages)}. Give each its exact code.")
    return found


def field_names(names: Sequence[str], languages: Languages, file_name: str, place: object) -> dict[str, str]:
    """Return each language's column or key, which may also be called source and target."""
    by_role = _by_role(names)
    if by_role and not _by_code(names, languages):
        return dict(zip(file_order(file_name, languages), by_role, strict=True))
    return both_names(names, languages, place)


def names_both(names: Sequence[str], languages: Languages) -> bool:
    return _by_code(names, languages) or bool(_by_role(names))


def file_order(file_name: str, languages: Languages) -> Languages:
    """The order of two sides that do not say their language: that of a name like news.de-en.tsv, or source first."""
    words = re.split(r"[._-]", stem_and_ending(file_name)[0])
    places = [[words.index(word) for word in naming(language, words, languages)] for language in languages]
    return (languages[1], languages[0]) if all(places) and places[1][-1] < places[0][-1] else languages


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:LONGEST_CODE]) for name in names[:LISTED]) + " and more" * (len(names) > LISTED)


def _by_code(names: Sequence[str], languages: Languages) -> bool:
    return all(naming(language, names, languages) for language in languages)


def _by_role(names: Sequence[str]) -> list[str]:
    found = [[name for name in names if spelling(name) in role] for role in ROLES]
    return [side[0] for side in found] if all(len(side) == 1 for side in found) else []
