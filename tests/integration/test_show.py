from xml.etree import ElementTree

from helpers import AWKWARD, syntax, syntax_error, write_pair

from fairseq_syntax.common.files import read_lines

SVG = "{http://www.w3.org/2000/svg}"


def test_show_prints_what_the_model_gets_and_shades_hyperedges(tmp_path):
    prefix = write_pair(tmp_path / "train", ["Jo@@ hn has a dog ."])
    (tmp_path / "train.en.forest").write_text((AWKWARD / "john.forest").read_text())
    (tmp_path / "train.en.conllu").write_text((AWKWARD / "trees.conllu").read_text().split("\n\n")[0])
    layers = ["--layers", "dependency,constituency,forest"]
    syntax("prepare", "-s", "en", "-t", "xx", "--trainpref", prefix, *layers, "--destdir", tmp_path / "bin")
    text = syntax("show", tmp_path / "bin", "--split", "train", "--index", 0, "--svg", tmp_path / "picture.svg")
    assert text.startswith("tokens: Jo@@ hn has a dog .\nwords: John has a dog .\neach token's word: 1 1 2 3 4 5\n")
    assert "4\tdog\t2\tobj\n" in text
    assert "mixed sequence: root nsubj Jo@@ hn head has obj det a head dog punct .\n" in text
    assert "brackets: (ROOT (S (NP (NNP John)) (VP (VBZ has) (NP (DT a) (NN dog))) (. .)))\n" in text
    weights, symbols = ((AWKWARD / f"john.{name}").read_text().split() for name in ("weights", "symbols"))
    assert text.endswith("".join(f"{w}\t{s}\n" for w, s in zip(weights, symbols, strict=True)) + "0.500\t</s>\n")

    paths = ElementTree.parse(tmp_path / "picture.svg").iter(f"{SVG}path")
    shades = sorted({(path[0].text, float(path.get("opacity"))) for path in paths if len(path)})
    assert [tip for tip, _ in shades] == ["posterior 0.250", "posterior 0.750", "posterior 1.000"]
    assert shades[0][1] < shades[1][1] < shades[2][1]


def test_words_stay_text_in_the_picture(data_bin, tmp_path):
    lines = [line for _, line in read_lines(AWKWARD / "sentences.en")] + ["a \x01 ]]>"]
    syntax(
        "prepare", "--like", data_bin, "--testpref", write_pair(tmp_path / "x", lines), "--destdir", tmp_path / "bin"
    )
    texts = []
    for index in range(len(lines)):
        assert "[states]" in syntax("show", tmp_path / "bin", "--index", index, "--svg", tmp_path / "picture.svg")
        texts.append([text.text for text in ElementTree.parse(tmp_path / "picture.svg").iter(f"{SVG}text")])
    assert texts[15].count("<script>alert(1)</script>") == 3


def test_a_sentence_that_is_not_there_is_refused(data_bin):
    assert "test has sentences 0 to 8" in syntax_error("show", data_bin, "--index", 9)
    assert "has no dev split" in syntax_error("show", data_bin, "--split", "dev")
