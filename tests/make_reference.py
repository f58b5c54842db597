"""Write docs/reference.md from the commands' own help: python tests/make_reference.py"""

import argparse
from dataclasses import fields
from pathlib import Path

from fairseq.models import MODEL_REGISTRY
from fairseq.tasks.translation import TranslationConfig

from fairseq_syntax.cli.main import COMMANDS
from fairseq_syntax.evaluation.report.formats import markdown_table
from fairseq_syntax.evaluation.report.tables import Table
from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.model.architectures.options import ModelOptions
from fairseq_syntax.model.architectures.registry import small_recurrent_defaults
from fairseq_syntax.model.backbones.recurrent import RECURRENT
from fairseq_syntax.model.backbones.transformer import TRANSFORMER
from fairseq_syntax.task.config import SyntaxTranslationConfig

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
REFUSED = ("dict_only", "dataset_impl")  # of fairseq-preprocess


def command_section(title, about, parser):
    for action in (action for action in parser._actions if isinstance(action, argparse._SubParsersAction)):
        return "\n".join(
            command_section(
                f"{title} {choice.dest}",
                f"{choice.help[0].upper()}{choice.help[1:]}.".replace("..", "."),
                action.choices[choice.dest],
            )
            for choice in action._choices_actions
        )
    actions = [action for action in parser._actions[1:] if action.dest not in REFUSED]
    theirs = [a for group in parser._action_groups if group.title == "Preprocessing" for a in group._group_actions]
    inherited = [action for action in actions if action in theirs]
    rows = []
    for action in (action for action in actions if action not in inherited):
        value = (
            "|".join(action.choices)
            if action.choices
            else ""
            if action.nargs == 0
            else action.metavar or action.dest.upper()
        )
        value += "…" * (action.nargs in ("+", "*"))
        default = f" (default: {action.default})" * bool(action.default and "default" not in (action.help or ""))
        rows.append(
            [f"{', '.join(action.option_strings)} {value}".strip(), (action.help or "") % vars(action) + default]
        )
    flags = " ".join(f"`{max(action.option_strings, key=len)}`" for action in inherited)
    return f"## {title}\n\n{about}\n\n{markdown_table(Table('', ['Argument', 'Meaning'], rows))}" + (
        f"\nFrom `fairseq-preprocess`: {flags}\n" * bool(inherited)
    )


def default_of(field):
    return "" if field.default is None or field.default is False else str(field.default)


def shown(config):
    return [field for field in fields(config) if field.metadata["help"] != argparse.SUPPRESS]


def config_section(title, config_fields, small=None, preset="Small"):
    rows = [
        [f"--{field.name.replace('_', '-')}", field.metadata["help"], default_of(field)]
        + [str(small.get(field.name, "")) for _ in range(bool(small))]
        for field in config_fields
    ]
    return f"### {title}\n\n" + markdown_table(Table("", ["Flag", "Meaning", "Default"] + [preset] * bool(small), rows))


def training_sections():
    yield "## fairseq-train, fairseq-generate and fairseq-interactive\n\nUnder Hydra, `--dropout` is `model.dropout`.\n"
    theirs = {field.name for field in fields(TranslationConfig)}
    ours = [f for f in fields(SyntaxTranslationConfig) if f.name not in theirs and "help" in f.metadata]
    yield config_section("--task syntax_translation", ours)
    yield config_section("Every architecture", shown(ModelOptions))
    for title, backbone in (("Recurrent architectures", RECURRENT), ("Transformer architectures", TRANSFORMER)):
        yield config_section(title, shown(backbone.config), backbone.small)
    methods = {}
    for name, model in MODEL_REGISTRY.items():
        ours = issubclass(model, SyntaxModel) and model.method_class.__module__.startswith("fairseq_syntax.")
        if ours and not name.endswith("_small"):
            methods.setdefault(model.method_class.Config, (model.method_class, []))[1].append(name)
    for config, (method, names) in methods.items():
        if "lower_layer" in config.__annotations__:
            yield (
                f"### {', '.join(names)}\n\nBoth methods' flags, with `--lower-layer` for the first one's layer, "
                "and [a lower scale](methods.md#combined-methods) in the small recurrent preset.\n"
            )
        elif fields(config):
            tuned = small_recurrent_defaults(method)
            yield config_section(", ".join(names), fields(config), tuned, "Small recurrent")


def reference():
    sections = [
        "# Reference\n\nEvery command and flag. `python tests/make_reference.py` writes them from their `--help`.\n"
    ]
    for name, module in COMMANDS.items():
        module.add_arguments(parser := argparse.ArgumentParser())
        sections.append(command_section(f"fairseq-syntax {name}", module.__doc__, parser))
    sections += training_sections()
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
