"""One corpus in every format, as people save it, and what is said of a file that cannot be read."""

import csv
import gzip
import io
import json
import os
import zipfile
from xml.sax.saxutils import escape

import pyarrow.parquet
import pytest

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus import inputs

EN_DE = ("en", "de")
PAIRS = [
    ('"Stop," she said.', "„Halt“, sagte sie."),
    ('"An open quote', "Ein offenes Zitat"),
    ("1 < 2 & 3; it's \\n", 'Größe 5"'),
    *((f"Sentence {n} is here.", f"Satz {n} ist hier.") for n in range(40)),
]
TWO = [("Good day, Ann.", "Guten Tag, Ann."), ("It rains.", "Es regnet.")]
SWAPPED = [pair[::-1] for pair in TWO]
STATING = ("source_lang", "target_lang", "source_text", "target_text")
STATED = [dict(zip(STATING, row, strict=True)) for row in (("de", "en", *SWAPPED[0]), ("en", "de", *TWO[1]))]


def table(pairs, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(pairs)
    return text.getvalue()


def tsv(pairs):
    return "".join("\t".join(pair) + "\n" for pair in pairs)


def unit(**segments):
    variants = (f'<tuv xml:lang="{code.replace("_", "-")}"><seg>{text}</seg></tuv>' for code, text in segments.items())
    return f"<tu>{''.join(variants)}</tu>\n"


def tmx(*units, top=""):
    return f'{top}<tmx version="1.4"><header/><body>\n{"".join(units)}</body></tmx>\n'


def nested(pairs):
    return [{"id": n, "translation": {"de": de, "en": en}} for n, (en, de) in enumerate(pairs)]


def flat(pairs):
    return [{"eng_Latn": en, "deu_Latn": de} for en, de in pairs]


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(records):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), content, row_group_size=7)
    return content.getvalue()


def two_files(stem, pairs):
    return {f"{stem}.{code}": "".join(pair[side] + "\n" for pair in pairs) for side, code in enumerate(EN_DE)}


def archive(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in files.items():
            packed.writestr(name, text)
    return content.getvalue()


FORMATS = {
    "opus": two_files,
    "tsv": lambda stem, pairs: {f"{stem}.tsv": tsv(pairs)},
    "tsv of a spreadsheet": lambda stem, pairs: {f"{stem}.tsv": table([EN_DE, *pairs], delimiter="\t")},
    "csv": lambda stem, pairs: {f"{stem}.csv": table([("de", "en"), *(pair[::-1] for pair in pairs)])},
    "tmx": lambda stem, pairs: {f"{stem}.tmx": tmx(*(unit(DE_DE=escape(de), en=escape(en)) for en, de in pairs))},
    "jsonl": lambda stem, pairs: {f"{stem}.jsonl": jsonl(nested(pairs))},
    "flat jsonl": lambda stem, pairs: {f"{stem}.json": jsonl(flat(pairs))},
    "parquet": lambda stem, pairs: {f"{stem}.parquet": parquet(nested(pairs))},
    "flat parquet": lambda stem, pairs: {f"{stem}.parquet": parquet(flat(pairs))},
}


def write(place, files, gzipped=False):
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        place.write(name + ".gz" * gzipped, gzip.compress(data) if gzipped else data)
    return place.local / (next(iter(files)) + ".gz" * gzipped)


def read(path, languages=EN_DE, encoding="UTF-8"):
    texts = inputs.read_corpus(path, languages, encoding).items()
    return {split: [tuple(row[code][0] for code in languages) for row in text.rows] for split, text in texts}


def test_every_format_gives_the_same_files(place):
    outputs = []
    for index, (make, gzipped) in enumerate((make, gzipped) for make in FORMATS.values() for gzipped in (False, True)):
        place.out = place.out.with_name(f"out{index}")
        path = write(place, make(f"c{index}", PAIRS), gzipped)
        place.run("own", "-s", "en", "-t", "de", "--local", path, "--target-vocabulary-size", 70, local=False)
        outputs.append({str(p.relative_to(place.out)): p.read_bytes() for p in place.out.rglob("*") if p.is_file()})
    assert all(output == outputs[0] for output in outputs)
    raw = [(place.read(f"raw/{s}.en"), place.read(f"raw/{s}.de")) for s in ("train", "valid", "test")]
    assert sorted(pair for sides in raw for pair in zip(*sides, strict=True)) == sorted(PAIRS)


@pytest.mark.parametrize("make", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("valid", ["valid", "validation", "dev"])
def test_a_folder_with_a_file_for_each_split(place, make, valid):
    write(place, make("train", PAIRS[:9]) | make(valid, PAIRS[9:12]) | make("test-news", PAIRS[12:]))
    place.write("dataset_info.json", "{}")
    assert read(place.local) == {"train": PAIRS[:9], "valid": PAIRS[9:12], "test-news": PAIRS[12:]}


@pytest.mark.parametrize("folder", ["data", "de-en"])
def test_the_shards_of_a_hugging_face_data_set(place, folder):
    shards = {"train-00000-of-00002": PAIRS[:9], "train-00001-of-00002": PAIRS[9:], "test-00000-of-00001-0a1f": TWO}
    write(place, {f"{folder}/{name}.parquet": parquet(nested(pairs)) for name, pairs in shards.items()})
    write(place, {"README.md": "", "en-fr/train.parquet": ""})
    assert read(place.local) == {"train": PAIRS, "test": TWO}
    (place.local / folder / "train-00001-of-00002.parquet").unlink()
    with pytest.raises(InputError, match="has 1 of the 2 shards of train"):
        read(place.local)


@pytest.mark.parametrize("name", ["Books.de-en.en", "Books.de-en.de", "Books.de-en", "Books.de-en.", ".", "a.txt.zip"])
def test_each_way_to_name_the_files_of_opus(place, name):
    files = two_files("Books.de-en", TWO) | {"Books.de-en.ids": "1\n2\n", "README": "", "LICENSE": ""}
    write(place, files | {"a.txt.zip": archive(files)})
    assert read(place.local / name) == {"train": TWO}
    expected = [name] if name.endswith("zip") else ["Books.de-en.en", "Books.de-en.de"]
    assert [path.name for path in inputs.corpus_files(place.local / name, EN_DE)] == expected


def test_splits_may_be_named_inside_longer_names(place):
    write(place, two_files("opus.de-en-train", PAIRS) | two_files("opus.de-en-dev", TWO))
    assert read(place.local) == {"train": PAIRS, "valid": TWO}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "\ufeffen\tde\r\n\r\n" + tsv(TWO).replace("\n", "\r\n\t\r\n")),
        ("a.TSV", "My corpus\n\nid\tDE\t en \t\n" + tsv(("7", de, en, "") for en, de in TWO)),
        ("a.tsv", tsv([("src", "tgt"), TWO[0], ("src", "tgt"), TWO[1]])),
        ("a.tsv", table(TWO, delimiter="\t", quoting=csv.QUOTE_ALL)),
        ("a.tsv", '"Good day, Ann."\t"Guten Tag, Ann."\nIt rains.\tEs regnet.\n'),
        ("news.de-en.tsv", tsv(pair[::-1] for pair in TWO)),
        *((name, tsv(SWAPPED)) for name in ("de-en (1).tsv", "corpus de-en.tsv", "de2en.tsv", "de-en/data/a.tsv")),
        ("en-de/news.de-en.tsv", tsv(SWAPPED)),
        ("a.tsv", tsv([("translation.de", "translation.en"), *SWAPPED])),
        ("a.jsonl", jsonl({"translation.de": de, "translation.en": en} for en, de in TWO)),
        ("a.csv", table([STATING, *(row.values() for row in STATED)])),
        ("a.jsonl", jsonl(STATED)),
        ("a.parquet", parquet(STATED)),
        ("a.csv", table([("Exported", "2024"), (), ("target", "source"), *(pair[::-1] for pair in TWO), ("", "")])),
        ("a.csv", 'en, de\n"Good day, Ann.", "Guten Tag, Ann."\nIt rains., Es regnet.'),
        ("a.csv", table([("My corpus", ""), *TWO])),
        ("a.csv", "sep=;\n" + table([EN_DE, *TWO], delimiter=";")),
        ("a.jsonl", "\ufeff" + jsonl({"source": en, "target": de} for en, de in TWO).replace("\n", "\r\n\r\n")),
        (
            "a.tmx",
            tmx(
                unit(en="Good <bpt>&lt;b></bpt>day<ept>&lt;/b></ept>, <hi>Ann</hi>.", de="Guten Tag,<!-- c --> Ann."),
                unit(en="Alone.", fr="Seul."),
                unit(en="It rains&#46;", de="<![CDATA[Es regnet.]]>", fr="Il pleut."),
                top='<?xml version="1.0" encoding="UTF-16"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n',
            ).encode("utf-16"),
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_files_as_people_save_them(place, name, text):
    assert read(write(place, {name: text})) == {"train": TWO}


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Go on', '"Weiter'), ("and on", "und weiter"), ('to the end."', 'bis zum Ende."')],
        [('"Go on."', '"Weiter."'), ("And on.", "Und weiter.")],
        [('"Yes, sir."', "„Ja, Herr.“"), *PAIRS[3:8]],
    ],
)
def test_quotes_between_tabs_are_text(place, pairs):
    assert read(write(place, {"a.tsv": tsv(pairs)})) == {"train": pairs}


def test_a_line_break_in_a_field_becomes_a_space_and_is_named(place):
    place.write("a.csv", table([EN_DE, ("Two\r\n  lines.", "Zwei\u2028Zeilen."), *PAIRS]))
    place.run("own", "-s", "en", "-t", "de", "--subwords", "bpe", "--source-tokenizer", "none")
    assert "a.csv:2: this row goes on over several lines" in place.log
    for code, line in (("en", "Two lines."), ("de", "Zwei Zeilen.")):
        assert any(line in place.read(f"raw/{split}.{code}") for split in ("train", "valid", "test"))


@pytest.mark.parametrize("name", ["a.tsv", "a.tmx"])
def test_an_exact_code_wins_and_an_ambiguous_one_is_refused(place, name):
    rows = [("en", "pt_PT", "pt_BR"), ("A bus.", "Autocarro.", "Ônibus.")]
    units = unit(en="A tram.", pt_PT="Elétrico."), unit(**dict(zip(*rows, strict=True)))
    path = write(place, {name: tsv(rows) if name == "a.tsv" else tmx(*units)})
    assert read(path, ("eng", "pt-BR")) == {"train": [("A bus.", "Ônibus.")]}
    assert read(path, ("pt-PT", "pt")) == {"train": [("Autocarro.", "Ônibus.")]}
    with pytest.raises(InputError, match="pt may be any of .* Name the language by one of these codes"):
        read(path, ("en", "pt"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_only_when_it_is_named(place, encoding):
    place.write("a.tsv", tsv(PAIRS), encoding)
    flags = ["own", "-s", "en", "-t", "de", "--tokenized"]
    assert "a.tsv:1: this line is not UTF-8" in (message := place.error(*flags)) and "--encoding" in message
    assert read(place.local, encoding=encoding) == {"train": PAIRS}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", tsv(TWO) + "Alone.\n", "a.tsv:3: this row has 1 field, not 2. Put one tab"),
        ("a.tsv", tsv(TWO) + "A\ttab\there\n", "a.tsv:3: this row has 3 fields, not 2"),
        ("a.tsv", "en\tde\tnote\nA.\tB.\n", "a.tsv:2: this row has 2 fields, not 3"),
        ("a.tsv", "German\tEnglish\n" + tsv(TWO), "a.tsv:1: this row has 'German', 'English', which does not say"),
        ("a.tsv", "Français\tEnglish (US)\n" + tsv(TWO), "does not say where en and de are"),
        ("a.tsv", "Title\t\nGerman\tEnglish\n" + tsv(TWO), "a.tsv:2: this row has 'German', 'English'"),
        ("a.tsv", "German text\tEnglish text\n" + tsv(TWO), "does not say where en and de are"),
        ("a.tsv", "German text\tEnglish translation\n" + tsv(TWO), "a.tsv:1: .* does not say where en and de are"),
        ("a.tsv", "german sentence\tenglish sentence\n" + tsv(TWO), "does not say where en and de are"),
        ("a.tsv", "German (de-DE)\tEnglish (en-US)\n" + tsv(TWO), "does not say where en and de are"),
        ("a.csv", table([tuple("abcd"), *(EN_DE + pair for pair in TWO)]), "a.csv:2: .* next row has the .* codes too"),
        ("a.jsonl", jsonl([STATED[0] | {"source_lang": "fr"}]), "a.jsonl:1: there is no text in de, only 'fr', 'en'"),
        ("a.tsv", "en\tfr\n" + tsv(TWO), "does not say where en and de are"),
        ("a.tsv", "1\tA cat.\tEine Katze.\n", "does not say where en and de are"),
        ("a.tsv", "en\tde\tde\n", "a.tsv:1: de may be any of 'de', 'de'. Keep only one"),
        ("a.tsv", tsv(TWO) + "A\0\tB\n", "a.tsv:3: this has a NUL byte"),
        ("a.tsv", (tsv(PAIRS) * 20).encode() + b"\xff\n", "a.tsv:861: this line is not UTF-8"),
        ("a.tsv.gz", gzip.compress(tsv(PAIRS).encode())[:-20], "a.tsv.gz: cannot be unpacked"),
        ("a.csv", table(TWO[1:], delimiter=";"), "a.csv:1: this row has 1 field, not 2. .* semicolons"),
        ("a.csv", 'en,de\n"Open,Offen\nA.,B.\n', "a.csv:2: this row is not CSV"),
        ("a.csv", "en,de\nOne, two,Eins\n", "a.csv:2: this row has 3 fields, not 2"),
        ("a.jsonl", jsonl(nested(TWO)) + '{"translation": \n', "a.jsonl:3: this line is not JSON"),
        ("a.jsonl", "[" * 100_000, "a.jsonl:1: this line is not JSON"),
        ("a.json", json.dumps(nested(TWO)), "a.json:1: this line is no JSON object"),
        (
            "a.jsonl",
            jsonl([*nested(TWO), {"translation": {"en": "A."}}]),
            "a.jsonl:3: there is no text in de, only 'en'",
        ),
        ("a.jsonl", jsonl([{"en": "A.", "de": ["B."]}]), r"a.jsonl:1: de is \['B.'\], not text"),
        ("a.jsonl", jsonl([{"en": "A.", "de": "\0"}]), "a.jsonl:1: this has a NUL byte"),
        ("a.jsonl", jsonl([{"en": "A.", "de": "\ud83d"}]), "a.jsonl:1: de has half of a surrogate pair"),
        ("a.parquet", "version https://git-lfs", "a.parquet: cannot be read as Parquet"),
        ("a.parquet", parquet([{"en": "A.", "fr": "B."}]), "a.parquet: there is no text in de, only 'en', 'fr'"),
        ("a.parquet", parquet(flat([*TWO, ("A.", "\0")])), "a.parquet, row 3: this has a NUL byte"),
        ("a.tmx", tmx(unit(en="A.", de="B."), unit(en="A & B", de="C")), "a.tmx:3: this is broken XML"),
        ("a.tmx", tmx(unit(en="A.", de="B."))[:-9], "a.tmx:3: this is broken XML"),
        ("a.tmx", "", "a.tmx:1: this is broken XML"),
        ("a.tmx", "<html/>", "a.tmx: it has no <tu>"),
        ("a.tmx", tmx(unit(en="A.", fr="B.")), "a.tmx: there is no text in de, only 'en', 'fr'"),
        ("a.tmx", tmx(unit(en="&a;", de="B."), top='<!DOCTYPE tmx [<!ENTITY a "A.">]>'), "declares the entity a"),
        (
            "a.tmx",
            tmx(unit(en="&a;", de="B."), top='<!DOCTYPE tmx SYSTEM "a.dtd">'),
            "a.tmx:2: this has the entity &a;",
        ),
        ("a.zip", "text", "a.zip: cannot be unpacked"),
        ("a.zip", archive({"a.fr": "", "a.de": ""}), "must hold one NAME.en and its NAME.de, but holds 'a.fr', 'a.de'"),
        ("a.zip", archive({"a.en": "A\nB\n", "a.de": "C\n"}), "a.zip/a.de ends after line 1"),
        ("a.en", "A.\n", "a.de: no such file"),
        ("a.xlsx", "", "a.xlsx: its ending names no known format"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_fault_gets_one_line_with_its_place(place, name, text, message):
    with pytest.raises(InputError, match=message) as error:
        read(write(place, {name: text}))
    assert "\n" not in str(error.value)


def test_files_that_the_user_may_have_meant_too_are_named(place):
    write(place, {"train.tsv": tsv(PAIRS), "dev.tsv": tsv(TWO), "web.csv": table(TWO)})
    flags = ["own", "-s", "en", "-t", "de", "--tokenized"]
    place.run(*flags)
    assert "are not used: web.csv. " in place.log
    place.out = place.out.with_name("alone")
    place.run(*flags, "--local", place.local / "train.tsv", local=False)
    assert "train.tsv is read alone. To use dev.tsv too, name its folder." in place.log


def test_a_name_that_is_no_text_can_be_reported(place):
    path = write(place, {os.fsdecode(b"gr\xf6.tsv"): tsv(TWO)})
    assert inputs.read_corpus(path, EN_DE, "UTF-8")["train"].name == "gr\ufffd.tsv"


def test_a_folder_with_two_corpora_is_refused(place):
    write(place, {"a.tsv": tsv(TWO), "b.csv": table(TWO)})
    with pytest.raises(InputError, match="train may be any of 'a.tsv', 'b.csv'. Name one of them"):
        inputs.corpus_files(place.local, EN_DE)


@pytest.mark.parametrize(("column", "code"), [("indonesian", "ind"), ("ind", "id")])
def test_row_numbers_are_not_indonesian(place, column, code):
    rows = [{"id": str(n), "en": en, column: other} for n, (en, other) in enumerate(TWO)]
    for name, text in (("a.tsv", tsv([rows[0], *(row.values() for row in rows)])), ("a.jsonl", jsonl(rows))):
        with pytest.raises(InputError, match=f"'id' is taken for {code}, but its first rows are all numbers"):
            read(write(place, {name: text}), ("en", code))


def test_a_corpus_has_one_order(place):
    write(place, dict.fromkeys(("train.de-en.tsv", "dev.tsv", "test.tsv"), tsv(SWAPPED)))
    assert read(place.local) == {"train": TWO, "valid": TWO, "test": TWO}
    (place.local / "test.tsv").rename(place.local / "test.en-de.tsv")
    with pytest.raises(InputError, match="train.de-en.tsv and test.en-de.tsv name the languages in different orders"):
        read(place.local)


def test_a_pairs_folder_says_which_language_the_source_is(place):
    place.write("de-en/train.jsonl", jsonl({"source": de, "target": en} for en, de in PAIRS))
    assert read(place.local) == {"train": PAIRS}
    place.run("own", "-s", "en", "-t", "de", "--tokenized")
    assert "'source' is read as de and 'target' is read as en" in place.log
