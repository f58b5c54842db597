"""Finding the user's languages among the names of files, columns and keys."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.corpus import Languages
from fairseq_syntax.corpus.text.languages import base_language

ROLES = ("source|src", "target|tgt|trg")
TEXT, LANGUAGE = "(-text|-sentence)?", "-lang(uage)?"  # what follows a role, as in source_text and source_lang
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
    """Hugging Face's `flatten` puts "translation." in front of a column's code."""
    return code.strip().lower().replace("_", "-").removeprefix("translation.")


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


def field_names(names: Sequence[str], order: Languages, place: object) -> tuple[dict[str, str], list[str]]:
    """Return each language's column or key, which may also be called source and target.

    The list names the two fields in which each record says the languages of its source and target, if there are any.
    """
    by_role = _by_role(names)
    if by_role and not _by_code(names, order):
        return dict(zip(order, by_role, strict=True)), _by_role(names, LANGUAGE)
    return both_names(names, order, place), []


def names_both(names: Sequence[str], languages: Languages) -> bool:
    return _by_code(names, languages) or bool(_by_role(names))


def corpus_order(files: Sequence[Path], languages: Languages) -> Languages:
    """The order of sides that do not say their language: that of the files' names, their folder's, or source first."""
    stated = {order: file.name for file in files if (order := _order_in(stem_and_ending(file.name)[0], languages))}
    if len(stated) > 1:
        raise InputError(
            f"{files[0].parent}: {' and '.join(stated.values())} name the languages in different orders. "
            "Give all files of a corpus one order, in their names and in columns that have no codes."
        )
    folder = files[0].parent.resolve()
    folder = folder.parent if folder.name == "data" else folder
    return next(iter(stated), None) or _order_in(folder.name, languages) or languages


def _order_in(name: str, languages: Languages) -> Languages | None:
    words = re.findall(r"[^\W\d_]+", name)
    places = [[words.index(word) for word in naming(language, words, languages)] for language in languages]
    if not all(places) or places[0] == places[1]:
        return None
    return (languages[1], languages[0]) if places[1][-1] < places[0][-1] else languages


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:LONGEST_CODE]) for name in names[:LISTED]) + " and more" * (len(names) > LISTED)


def _by_code(names: Sequence[str], languages: Languages) -> bool:
    return all(naming(language, names, languages) for language in languages)


def _by_role(names: Sequence[str], ending: str = TEXT) -> list[str]:
    found = [[name for name in names if re.fullmatch(f"({role}){ending}", spelling(name))] for role in ROLES]
    return [side[0] for side in found] if all(len(side) == 1 for side in found) else []
