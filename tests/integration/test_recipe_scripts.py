"""What the shell recipes hand to `fairseq-syntax experiment`."""

import os
import re
import subprocess
from dataclasses import asdict

import pytest
from experiments import OWN, RECIPES, experiment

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
    flags = ["--size", size, *OWN[1:] * (pair == "own")]
    from_recipe = options_of(arguments_of(RECIPES / f"{pair}.sh", tmp_path, *flags))
    assert from_recipe | {"without_defaults": []} == options_of(["experiment", pair, *flags])


@pytest.mark.parametrize(
    ("pair", "fetched", "of_the_first_release"),
    [
        ("en-ja", "tanaka_full -s en -t ja --max-length 100 --sample 50000", "tanaka -s en -t ja --max-length 100"),
        ("zh-en", "coursera -s zh -t en --max-length 100", "tatoeba -s zh -t en --max-length 100"),
    ],
)
def test_a_pair_fetches_a_large_test_set_unless_it_has_a_corpus(
    recorded, tmp_path, pair, fetched, of_the_first_release
):
    def corpus_of(work, *flags):
        arguments = arguments_of(RECIPES / f"{pair}.sh", tmp_path, "--until", "data", "--dry-run", *flags)
        found = re.search(
            r"preprocess (\w+) --downloads \S+ (.*) --target-m", experiment(*arguments[1:], "--work", work)[0]
        )
        return " ".join(found.groups()).replace("--source-lang", "-s").replace("--target-lang", "-t")

    (copy := tmp_path / "copy").mkdir()
    assert corpus_of(tmp_path / "work") == fetched
    assert corpus_of(tmp_path / "work", "--data", copy) == of_the_first_release
    recorded.run(pair, "--corpus", of_the_first_release.split()[0], "--data", copy, "--until", "data")
    assert corpus_of(tmp_path / "work") == of_the_first_release
    assert corpus_of(tmp_path / "new", "--sample", "9").endswith(" --sample 9")


def test_a_failed_data_stage_does_not_choose_the_corpus(tmp_path, scripts_on_path):
    (copy := tmp_path / "copy").mkdir()
    options = ["en-ja", "--methods", "baseline", "--until", "data", "--work", tmp_path / "work"]
    log = experiment(*options, "--data", copy, status=1)[1]
    assert "is tanaka, since --data is given. For larger test sets, add --corpus tanaka_full --sample 50000" in log
    assert (tmp_path / "work/en-ja/tanaka-small").is_dir()
    commands, log = experiment(*options, "--dry-run")
    assert "preprocess tanaka_full " in commands and "The corpus is" not in log


def test_a_pair_with_one_corpus_has_none_to_choose(recorded):
    assert "--corpus auto is for en-ja, en-zh, zh-en" in recorded.run("en-vi", "--corpus", "auto", status=1)


def test_a_recipe_that_a_user_copied_and_changed_still_works(recorded, tmp_path):
    (tmp_path / "en-de.sh").write_text(f"""source "{RECIPES}/common/recipe.sh"
recipe=en-ja source=en target=de
small() {{ corpus=own methods=tree_gru controls=yes treebanks=gsd
    preprocess+=(--lowercase); prepare=(--nwordssrc 9); }}
paper() {{ :; }}
run_recipe "$@"
""")
    recorded.run(*arguments_of(tmp_path / "en-de.sh", tmp_path, "--preprocess", "--tokenized", "--updates=3")[1:])
    assert recorded.having("preprocess own ", "lang de --max-length 100 --target-merges 4000 --lowercase --tokenized ")
    assert recorded.having("--subwords none --nwordssrc 9 --trainpref") and recorded.having("preprocess gsd")
    assert len(recorded.having("pair=en-ja_small", "_name=tree_gru_small", "max_update=3")) == 2
