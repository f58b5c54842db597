"""The example of docs/extending.md, as a package of its own."""

import re
from pathlib import Path

from helpers import as_flags, shell, syntax_error, tiny_sizes, training_flags, translations

from fairseq_syntax.search.limits import USUAL_LIMIT

EXAMPLE = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/extending.md").read_text(), re.DOTALL)[1]


def test_it_trains_translates_and_travels(tmp_path, corpus, data_bin):
    def run(*command):
        result = shell(*command, "--user-dir", "my_methods", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert len(EXAMPLE.splitlines()) < 50
    (tmp_path / "my_methods").mkdir()
    (tmp_path / "my_methods/__init__.py").write_text(EXAMPLE)
    data, model = [data_bin, "--task", "syntax_translation"], ["--path", tmp_path / "checkpoint_last.pt"]
    sizes = as_flags(tiny_sizes("lstm"))
    run(
        "fairseq-train",
        *data,
        "--arch",
        "sawr_tree_depth_small",
        "--max-depth",
        2,
        *sizes,
        *training_flags(tmp_path, 25),
    )
    expected = translations(run("fairseq-generate", *data, *model, *as_flags(USUAL_LIMIT)))
    assert "--user-dir" in syntax_error("export", data_bin, *model, "--out", tmp_path / "model")
    run("fairseq-syntax", "export", data_bin, *model, "--out", "model")
    assert "package `my_methods`" in (tmp_path / "model/README.md").read_text()
    assert run("fairseq-syntax", "translate", "model", corpus / "test.en").splitlines() == expected
    assert "--user-dir" in syntax_error("translate", tmp_path / "model", corpus / "test.en")
