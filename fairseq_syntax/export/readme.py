"""The README of an exported folder: what the model is, its scores, and the lines that run it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_syntax.common.hugging_face.hub import PREFIX
from fairseq_syntax.export.search_options import CHOSEN_SCORE
from fairseq_syntax.model.architectures.options import architecture
from fairseq_syntax.version import VERSION


@dataclass(frozen=True)
class Facts:
    """What a checkpoint says of itself. It holds no path of the training machine."""

    description: str
    score: str

    @classmethod
    def of(cls, checkpoint: dict[str, Any]) -> "Facts":
        config, extra = checkpoint["cfg"].model, checkpoint["extra_state"]
        description = f"a {_code(architecture(config))} model"
        if base := getattr(config, "pretrained_name", None):
            base = base.removeprefix(PREFIX)
            description += f" that started as {_code(Path(base).name if Path(base).is_absolute() else base)}"
        if getattr(config, "targets_weight", None):
            description += ", trained with tree targets"
        if chosen := extra.get(CHOSEN_SCORE):
            return cls(
                description, f"{chosen['bleu']:.2f} BLEU ({_code(chosen['signature'])}) on the dev set that chose it"
            )
        if extra.get("val_loss") is None or "averaged_updates" in extra:
            return cls(description, "no recorded score")
        metric = checkpoint["cfg"].checkpoint.best_checkpoint_metric
        return cls(description, f"a {_code(metric)} of {float(extra['val_loss']):.2f} on its dev set")


def own_usage(user_dir: str | None) -> str:
    """Say how to run a folder of our own format. `user_dir` is the package that registers its method, if any."""
    package = f" and the package {_code(Path(user_dir).resolve().name)} at `PATH`," if user_dir else ","
    command = f"fairseq-syntax translate .{' --user-dir PATH' * bool(user_dir)} < source.txt > translation.txt"
    return f"With fairseq-syntax installed{package} in this folder:\n\n```sh\n{command}\n```"


def write_readme(folder: Path, languages: tuple[str, str], facts: list[Facts], is_mean: bool, usage: str) -> None:
    source, target = map(_code, languages)
    if len(facts) == 1:
        what = f"It is {facts[0].description}. Its checkpoint has {facts[0].score}."
    else:
        what = f"It is {'the mean' if is_mean else 'an ensemble'} of these models, and has no score of its own.\n\n"
        what += "\n".join(f"- It holds {each.description}, with {each.score}." for each in facts)
    parts = [f"# A translator from {source} to {target}", f"fairseq-syntax {VERSION} exported this folder. {what}"]
    (folder / "README.md").write_text("\n\n".join([*parts, "## How to run it", usage]) + "\n", encoding="utf-8")


def _code(text: str) -> str:
    """Markdown shows it as it is."""
    return "`" + " ".join(str(text).replace("`", "'").split()) + "`"
