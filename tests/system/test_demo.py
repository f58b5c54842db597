from helpers import syntax, syntax_error

from fairseq_syntax.experiment.demo import run
from fairseq_syntax.experiment.demo.grammar import generate


def test_the_grammar_is_seeded_reordered_and_ambiguous():
    pairs = generate(200)
    assert pairs == generate(200) != generate(200, seed=2)
    assert len({tuple(tree.words) for tree, _ in pairs}) == 200
    # The same shape of sentence, with its last phrase on the object or on the verb.
    attachments = {
        tree.relations[7]: text.split() for tree, text in pairs if len(tree.words) == 9 and tree.words[5] == "with"
    }
    assert [attachments[relation][4] for relation in ("nmod", "obl")] == ["ni", "de"]
    assert all(tree.heads.index(0) < len(tree.words) - 2 for tree, _ in pairs)  # the verb is never last in the source


def test_the_demo_runs_the_commands_that_it_prints(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "SIZES", dict.fromkeys(run.SIZES, 10))
    monkeypatch.setattr(run, "METHODS", ("forest_soa",))
    monkeypatch.setattr(run, "HYBRID", ("forest_soa", "forest_soa"))
    monkeypatch.setattr(run, "TRAINING", run.TRAINING + " --max-update 2")
    output = syntax("demo", "--out", tmp_path / "a demo")
    assert "BLEU on 10 generated test sentences" in output
    assert output.count("\nhybrid ") == run.SAMPLES + 1
    assert (tmp_path / "a demo/forest_soa/checkpoint_best.pt").exists()


def test_the_demo_leaves_other_files_alone(tmp_path):
    (tmp_path / "bin").mkdir()
    assert "holds other files" in syntax_error("demo", "--out", tmp_path)
    assert (tmp_path / "bin").exists()
