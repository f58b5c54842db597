"""Every named corpus and treebank, on small generated files in its owner's layout."""

import io
import tarfile

import pytest
from places import EN_JA, OWN, ZH_EN, Place

from fairseq_syntax.corpus.known import CORPORA
from fairseq_syntax.syntax.tree_files.brackets import read_brackets
from fairseq_syntax.syntax.tree_files.conllu import read_conllu


def test_iwslt(place):
    for name in CORPORA["iwslt"].checksums:
        place.write(name, f"{name} &apos;s\n")
    place.run("iwslt", "-s", "en", "-t", "vi")
    assert (place.read("valid.en"), place.read("test.ref0")) == (["tst2012.en &apos;s"], ["tst2013.vi &apos;s"])


def test_kftt_from_its_archive(place):
    with tarfile.open(place.local / "kftt-data-1.0.tar.gz", "w:gz") as archive:
        for folder in ("orig", "tok"):
            for name in (f"{split}.{side}" for split in ("train", "train.cln", "dev", "test") for side in ("en", "ja")):
                content, member = (
                    f"{folder} {name} \n".encode(),
                    tarfile.TarInfo(f"kftt-data-1.0/data/{folder}/kyoto-{name}"),
                )
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    place.run("kftt", *EN_JA)
    assert (place.read("train.en"), place.read("valid.ja")) == (["tok train.en"], ["tok dev.ja"])


def test_raw_kftt_drops_headings_and_keeps_the_dev_set_for_testing(place):
    for name in ("tune", "dev", "test"):
        place.write(f"data/orig/kyoto-{name}.en", f"The {name}.\n")
        place.write(f"data/orig/kyoto-{name}.ja", "京都の寺。\n")
    place.write("data/orig/kyoto-train.en", "Summary\nIt is a temple, in Kyoto.\n" + "word " * 51 + "\n")
    place.write("data/orig/kyoto-train.ja", "概要\n京都の寺。\n" + "寺 " * 51 + "\n")
    place.run("kftt_raw", *EN_JA)
    assert (place.read("train.en"), place.read("train.ja")) == (["it is a temple , in kyoto ."], ["京都 の 寺 。"])
    found = [place.read(f"{split}.en")[0] for split in ("valid", "test", "test-dev")]
    assert found == ["the tune .", "the test .", "the dev ."]


def write_tanaka(place, **pairs):
    for name in CORPORA["tanaka_full"].checksums:
        of_file = pairs.get(name.replace("-", "_"), [("It rains.", "雨 だ 。")])
        place.write(f"data/tanaka/{name}", "".join(f"[10] {ja};;TID=1\r\n{en}\r\n\r\n" for en, ja in of_file))


def test_the_whole_tanaka_corpus_tests_on_nothing_that_it_has_elsewhere(place):
    train = [("I don't know.", "知ら ない 。"), ("It rains.", "雨 だ 。")]
    valid = [("i dont know!", "さあ 。"), ("Rain.", "雨だ 。"), ("It's a slope.", "上り坂だ 。")]
    test = [("It's a slope!", "坂 だ 。"), ("Thanks.", "どうも 。")]
    write_tanaka(place, tc_002_jaen=valid, tc_003_jaen=test, tc_006_jaen=train[:1], tc_100_jaen=train[1:])
    place.run("tanaka_full", *EN_JA)
    assert place.read("train.en") == ["i don 't know .", *["it rains ."] * 94]  # the pair of each file that got none
    assert place.read("test.en") == ["thanks ."]
    assert place.read("valid.ja") == ["上り坂だ 。"]  # its own words, which a tokenizer would have cut further


@pytest.mark.parametrize("flags", [[], ["--target-tokenizer", "none"]])
def test_sentencepiece_counts_the_words_of_a_side_that_comes_tokenized(place, flags):
    long_word = "雨降り" * 5  # raw text this long would count as several words
    valid, test = [("A slope.", "坂 。")], [("Thanks.", "どうも 。")]
    train = [("It pours.", f"{long_word} だ 。"), ("It rained.", "雨 が 降っ た 。")]
    write_tanaka(place, tc_002_jaen=valid, tc_003_jaen=test, tc_006_jaen=train)
    place.run("tanaka_full", *EN_JA, "--subwords", "sentencepiece", "--target-merges", 30, "--max-length", 4, *flags)
    kept = {line.replace(" ", "").replace("▁", " ").strip() for line in place.read("train.ja")}
    assert kept == {f"{long_word} だ 。", "雨 だ 。"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1] 雨 。;;TID=1\n\n[2] 坂 。;;TID=2\nA slope.\n", "tc-050-jaen:1: this Japanese has no line of English"),
        ("[1] 雨 。;;TID=1\nRain.\n\n[2] 坂 。;;TID=2\n", "tc-050-jaen:4: this Japanese has no line of English"),
        ("[1] 雨 。;;TID=1\nRain.\nMore rain.\n", "tc-050-jaen:3: a pair must begin with"),
        ("\n", "tc-050-jaen: it has no pair"),
    ],
)
def test_a_broken_pair_of_the_tanaka_corpus_is_named(place, text, message):
    write_tanaka(place)
    place.write("data/tanaka/tc-050-jaen", text)
    assert message in place.error("tanaka_full", *EN_JA)


def test_coursera_takes_the_english_that_goes_with_the_chinese(place):
    for name in ("train", "dev", "test"):
        place.write(f"data/Coursera_En-Ja/{name}.en.txt", "Other .\n")
        place.write(f"data/Coursera_En-Zh/{name}.en.txt", f"Let 's {name} .\n")
        place.write(f"data/Coursera_En-Zh/{name}.zh.txt", "让 我们看看 。\n")
    place.run("coursera", *ZH_EN)
    assert (place.read("valid.en"), place.read("valid.zh")) == (["let 's dev ."], ["让 我们看看 。"])


def test_the_structural_sets_share_no_line(place):
    for name, size in (("dev", 3), ("test", 9002), ("gen", 31)):
        place.write(f"objpp2subjpp/{name}_en.txt", "".join(f"{name} {n} <en2jp>\n" for n in range(size)))
        place.write(f"objpp2subjpp/{name}_ja.txt", "".join(f"{n}\n" for n in range(size)))
    place.write("dobjpp2iobjpp/gen_en.txt", "another structure\n")
    place.run("structural", *EN_JA)
    train, valid = place.read("train.en"), place.read("valid.en")
    assert (train[2:4], train[-1], valid[0], valid[-1]) == (["dev 2", "test 0"], "test 7999", "test 8000", "test 8999")
    assert place.read("test.en") == ["test 9000", "test 9001"]
    assert (place.read("test-new.ja"), place.read("test-newdev.ja")) == (["5", "15", "25"], ["0", "30"])


@pytest.mark.parametrize("annotated", [False, True])
def test_a_sample_is_part_of_any_larger_one_and_keeps_its_trees(tmp_path, annotated):
    samples = []
    for size in (5, 20, 99):
        place = Place(tmp_path / str(size))
        place.plain(en="".join(f"w{n}\n" for n in range(40)), xx="".join(f"x{n}\n" for n in range(40)))
        if annotated:
            place.write("train.en.ptb", "".join(f"(S (N w{n}))\n" for n in range(40)))
        report = place.run(*OWN, "--sample", size)
        samples.append(place.read("train.en"))
        assert report.startswith(
            f"train: {size} pairs, dropped {40 - size} outside" if size < 40 else "train: 40 pairs\n"
        )
        assert place.read("train.xx") == [line.replace("w", "x") for line in samples[-1]]
        assert len(place.read("valid.en")) == len(place.read("test.en")) == 40
        if annotated:
            assert [tree.words[0] for _, tree in read_brackets(place.out / "train.en.ptb")] == samples[-1]
    assert samples[0] == ["w9", "w13", "w20", "w26", "w35"] and set(samples[0]) < set(samples[1])


def test_tatoeba_keeps_linked_pairs_in_one_split(place):
    links = [("Take", "謝謝"), ("Take", "你好"), ("Give", "你好")]
    place.write(
        "cmn.txt", "\ufeff" + "".join(f"{en} {n}.\t{zh} {n}。\tCC-BY\n" for n in range(200) for en, zh in links)
    )
    assert "also in train" not in place.run("tatoeba", *ZH_EN)
    english = [set(place.read(f"{split}.en")) for split in ("train", "valid", "test")]
    assert sum(map(len, english)) == 400 and "Take 0 ." in set.union(*english)
    assert {line.split()[0] for line in place.read("test.zh")} == {"谢谢", "你好"}


def test_aspec(place):
    place.write("ASPEC/ASPEC-JE/train/train-1.txt", "0.8 ||| A-01 ||| 3 ||| 結果を示す。 ||| Results are shown.\n")
    place.write("ASPEC/ASPEC-JC/dev/dev.txt", "J ||| 猫 ||| 猫\n")
    place.write("ASPEC/ASPEC-JE/dev/dev.txt", "B-02 ||| 0 ||| 猫だ。 ||| A cat.\n")
    place.write("ASPEC/ASPEC-JE/test/test.txt", "B-02 ||| 犬だ。 ||| A dog.\n")
    assert "test.txt:1: this line has 3 fields" in place.error("aspec", *EN_JA)
    place.write("ASPEC/ASPEC-JE/test/test.txt", "B-02 ||| 0 ||| 犬だ。 ||| A dog.\n")
    place.run("aspec", *EN_JA)
    assert (place.read("train.en"), place.read("train.ja")) == (["Results are shown ."], ["結果 を 示す 。"])


def document(docid, *segments, more=""):
    return (
        f'<DOC docid="{docid}"{more}>\n<p>\n' + "".join(f"<seg id={n}> {s} </seg>\n" for n, s in segments) + "</DOC>\n"
    )


def write_ldc(place):
    place.write("LDC2005T06/data/source/a.sgm", document("A", (1, "你好。"), (2, "谢谢。")), "gb2312")
    place.write("LDC2005T06/data/translation/a.sgm", document("A", (2, "Thanks."), (1, "Hello.")))
    chinese = document("H", (1, "我們"), (2, "同意。"), (3, "主席"))
    place.write("LDC2004T08/hansards/Chinese/1.sgm", chinese, "big5")
    place.write("LDC2004T08/hansards/English/1.sgm", document("H", (1, "We agree.")))
    links = [("1", "1,2"), ("", "3")]
    pairs = "".join(f'<SentPair type= "1<->2" EnglishSegId= "{e}" ChineseSegId= "{c}" >\n' for e, c in links)
    place.write("LDC2004T08/hansards/alignment/1.sgm", f"<ALIGNMENT docid=H>\n{pairs}</ALIGNMENT>\n")
    place.write("fbis.zh", "再见\n")
    place.write("fbis.en", "Bye\n")
    for stem, encoding in (("mt02_chinese_evalset_v0-{}.sgm", "gb2312"), ("mt05_chinese_evalset_v0-{}.xml", "utf-8")):
        place.write("nist/" + stem.format("src"), document("X", (1, "猫")) + document("Y", (1, "狗")), encoding)
        documents = (("Y", "dog <b &amp;"), ("X", "Cat"))
        references = (document(d, (1, f"{text} {n}"), more=f' sysid="E{n}"') for n in range(4) for d, text in documents)
        place.write("nist/" + stem.format("ref"), "".join(references), encoding)


def test_ldc_with_four_references(place):
    write_ldc(place)
    assert "train: 4 pairs, dropped 1 with an empty side\n" in place.run("ldc", *ZH_EN)
    assert place.read("train.zh") == ["你好 。", "谢谢 。", "我们 同意 。", "再见"]
    assert place.read("train.en") == ["hello .", "thanks .", "we agree .", "bye"]
    for split in ("valid", "test-mt05"):
        assert place.read(f"{split}.zh") == ["猫", "狗"]
        assert [place.read(f"{split}.ref{n}") for n in range(4)] == [[f"cat {n}", f"dog < b & {n}"] for n in range(4)]


def test_a_converted_copy_of_the_ldc_is_read_with_its_encoding(place):
    write_ldc(place)
    for path in place.local.rglob("*.sgm"):
        path.write_bytes(path.read_bytes().decode("big5" if "hansards" in path.parts else "gb2312").encode())
    place.run("ldc", *ZH_EN, "--encoding", "utf-8")
    assert place.read("train.zh") == ["你好 。", "谢谢 。", "我们 同意 。", "再见"]


def test_a_release_in_an_unknown_layout_is_named(place):
    write_ldc(place)
    for name in ("LDC2003E14/data/fbis.txt", "LDC2002E18.tgz", "alone.en", "notes.txt"):
        place.write(name, "text\n")
    place.run("ldc", *ZH_EN)
    unused = [line.split()[2] for line in place.log.splitlines() if "is not used" in line]
    assert unused == [str(place.local / name) for name in ("LDC2002E18.tgz", "LDC2003E14", "alone.en")]


def test_nist_reversed_translates_the_first_reference(place):
    write_ldc(place)
    place.run("ldc", "-s", "en", "-t", "zh")
    assert (place.read("valid.en")[0], place.read("valid.ref0")) == ("cat 0", ["猫", "狗"])
    assert not (place.out / "valid.ref1").exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("nist/mt05_chinese_evalset_v0-ref.xml", document("X", (1, "a")), "0 references for segment 1 of Y, not 1"),
        ("LDC2005T06/data/translation/a.sgm", document("A", (1, "a")), "has no segment 2 of document A"),
        ("LDC2005T06/data/translation/a.sgm", "<DOC>\n<seg id=1>a\n<seg id=2>b</seg>", "a.sgm:2: this segment has no"),
        ("LDC2005T06/data/source/a.sgm", document("A", (1, "你好。")), "a.sgm:3: this line is not GB18030"),
        ("LDC2005T06/data/source/b.sgm", "", "has no file of the same name under translation/"),
    ],
)
def test_faults_in_ldc_files(place, name, text, message):
    write_ldc(place)
    place.write(name, text)
    assert message in place.error("ldc", *ZH_EN)


def words_of(path):
    return [" ".join(tree.words) for _, tree in read_brackets(path)]


def test_penn_treebank_sections(place):
    for section in range(25):
        tree = f"\n( (S \n    (NP-SBJ (-NONE- *) )\n    (VP (CD {section}) )))\n"
        place.write(f"treebank_3/parsed/mrg/wsj/{section:02}/WSJ_{section:02}01.MRG", tree)
    place.run("ptb")
    assert words_of(place.out / "train.ptb") == [str(section) for section in range(2, 22)]
    assert (words_of(place.out / "dev.ptb"), words_of(place.out / "test.ptb")) == (["22"], ["23"])
    assert "NP-SBJ (-NONE- *)" in place.read("dev.ptb")[0]


def test_chinese_treebank(place):
    trees = "".join(f"<S ID={n}>\n( (IP (NP (NN 词{n}))\n\t(PU <)) )\n</S>\n" for n in range(10))
    path = "ctb7.0/data/utf-8/bracketed/chtb_0001.nw"
    place.write(path, "<DOC>\n( (IP (NN a)\n")
    assert "chtb_0001.nw:2: this tree has unbalanced" in place.error("ctb")
    place.write(path, f"<DOC>\n<DATE>\n1996-02-10\n</DATE>\n{trees}</DOC>\n")
    place.run("ctb")
    splits = [words_of(place.out / f"{split}.ptb") for split in ("train", "dev", "test")]
    assert list(map(len, splits)) == [8, 1, 1] and sorted(sum(splits, [])) == [f"词{n} <" for n in range(10)]


def test_the_chinese_ud_treebank_gets_the_script_of_the_corpora(place):
    for split in ("train", "dev", "test"):
        place.write(
            f"zh-ud-{split}.conllu", "1\t簡單\t_\t_\t_\t_\t0\troot\t_\t_\n2\t,\t_\t_\t_\t_\t1\tpunct\t_\t_\n\n" * 2
        )
    place.run("gsd")
    assert [(tree.words, tree.heads) for _, tree in read_conllu(place.out / "dev.conllu")] == [
        (["简单", "，"], [0, 1])
    ] * 2
