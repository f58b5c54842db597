"""What the shell recipes hand to `fairseq-syntax experiment`."""

import os
import re
import subprocess
from dataclasses import asdict

import pytest
from experiments import OWN, RECIPES, empty_corpus, experiment

from fairseq_syntax.cli.experiment import experiment_options
from fairseq_syntax.cli.main import argument_parser
from fairseq_syntax.experiment.completion import completed
from fairseq_syntax.experiment.pairs import PAIRS, SIZES


def options_of(arguments):
    args = argument_parser(["experiment"]).parse_args(arguments)
    return asdict(completed(experiment_options(args)))


def arguments_of(recipe, folder, *args):
    """Those that a recipe hands to `fairseq-syntax`."""
    (folder / "fairseq-syntax").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (folder / "fairseq-syntax").chmod(0o755)
    environment = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "name": "from the user's shell"}
    return subprocess.check_output(["bash", recipe, *args], env=environment, text=True).splitlines()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("pair", PAIRS)
def test_a_recipe_lists_the_settings_that_its_pair_has_in_the_wheel(pair, size, tmp_path):
    flags = ["--size", size, *[*OWN[1:], "--data", str(empty_corpus(tmp_path / "data"))] * (pair == "own")]
    from_recipe = options_of(arguments_of(RECIPES / f"{pair}.sh", tmp_path, *flags))
    assert from_recipe | {"without_defaults": []} == options_of(["experiment", pair, *flags])


@pytest.mark.parametrize(
    ("pair", "fetched", "of_the_paper"),
    [("en-ja", "tanaka_full --sample 50000", "aspec"), ("zh-en", "coursera", "ldc"), ("en-vi", "iwslt", "iwslt")],
)
def test_data_is_the_users_own_corpus_unless_a_flag_makes_it_a_copy(tmp_path, pair, fetched, of_the_paper):
    def corpus_of(*flags):
        arguments = arguments_of(RECIPES / f"{pair}.sh", tmp_path, "--until", "data", "--dry-run", *flags)
        script = experiment(*arguments[1:], "--work", tmp_path / "work")[0]
        return " ".join([re.search(r"preprocess (\w+) ", script)[1], *re.findall(r"--sample \d+", script)])

    (data := tmp_path / "data").mkdir()
    for language in pair.split("-"):
        (data / f"train.{language}").touch()
    assert corpus_of() == fetched and corpus_of("--sample", "9").endswith(" --sample 9")
    assert corpus_of("--data", data) == "own"
    assert corpus_of("--data", data, "--size", "paper") == of_the_paper
    assert corpus_of("--data", data, "--corpus", of_the_paper) == of_the_paper


def test_a_recipe_that_a_user_copied_and_changed_still_works(recorded, tmp_path):
    (tmp_path / "en-de.sh").write_text(f"""source "{RECIPES}/common/recipe.sh"
recipe=en-ja source=en target=de
small() {{ corpus=own methods=tree_gru controls=yes treebanks=gsd
    preprocess+=(--lowercase); prepare=(--nwordssrc 9); }}
paper() {{ :; }}
run_recipe "$@"
""")
    flags = ["--data", empty_corpus(tmp_path / "data"), "--preprocess", "--tokenized", "--updates=3"]
    recorded.run(*arguments_of(tmp_path / "en-de.sh", tmp_path, *flags)[1:])
    wanted = "--max-length 100 --subwords bpe --target-vocabulary-size 4000 --lowercase --tokenized "
    assert recorded.having("preprocess own ", "--target-lang de ", wanted)
    assert not recorded.having("--source-vocabulary-size") and not recorded.having("--nwordstgt")
    assert recorded.having("--subwords none --nwordssrc 9 --trainpref") and recorded.having("preprocess gsd")
    assert len(recorded.having("_name=tree_gru_small", "max_update=3")) == 2
    older = subprocess.run(["bash", tmp_path / "en-de.sh", "--size", "strong"], capture_output=True, text=True)
    assert older.returncode == 1 and "Add a function strong" in older.stderr
