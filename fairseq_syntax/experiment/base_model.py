"""--base-model: what an experiment takes from a trained model, so that its text is what that model knows."""

from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.common.hugging_face.families import T5, family_of
from fairseq_syntax.common.hugging_face.hub import PREFIX, is_pretrained
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS
from fairseq_syntax.corpus.text.pretrained.languages import prompt_of
from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text
from fairseq_syntax.corpus.text.tokenizers import usual_tokenizer
from fairseq_syntax.corpus.text.words import MOSES_ESCAPE, SENTENCEPIECE_MARKER
from fairseq_syntax.experiment.completion import check_path
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.model.backbones.recurrent import RECURRENT
from fairseq_syntax.model.start.base_model import read_base_checkpoint
from fairseq_syntax.model.start.dictionaries import find_dictionaries

# The names under which fairseq's examples and published models keep a subword model of both languages.
USUAL_NAMES = {"bpe": ("bpecodes", "code", "codes"), "sentencepiece": ("sentencepiece.bpe.model", "spm.model")}


@dataclass(frozen=True)
class Base:
    checkpoint: Path
    backbone: str
    dictionaries: tuple[Path, ...]  # of the source and the target; a pretrained model has no such files
    subwords: tuple[str, ...]  # the kind that each dictionary shows: bpe, sentencepiece or none
    text_settings: Path | None  # the text.json of its data-bin, if a recipe made that
    subword_model: Path | None  # or else a subword model that lies beside it
    tokenizers: tuple[str | None, ...] = (None, None)  # those that the dictionaries show, if not the usual ones
    family: str | None = None  # for a pretrained model, or one that started as one: t5 or other


def read_base(path: Path, options: ExperimentOptions) -> Base:
    if is_pretrained(path):
        return _pretrained_base(path, options)
    checkpoint, ours = read_base_checkpoint(path)
    path = path.resolve()  # a link such as `seed1` may lead elsewhere later
    check_path(path, "--base-model")
    config = checkpoint["cfg"]
    backbone = "lstm" if ours and ours.backbone is RECURRENT else "transformer"
    _check_backbone(path, backbone, options)

    languages = (options.source, options.target)
    dictionaries = find_dictionaries(checkpoint, languages, path)
    if not dictionaries:
        names = " and ".join(f"dict.{language}.txt" for language in languages)
        raise InputError(f"the dictionaries of {path} were not found. Put them beside it, as {names}.")
    if dictionaries[0].name == f"dict.{options.target}.txt":
        raise InputError(f"{path} translates from {options.target}, not from {options.source}. Check --source.")
    symbols = [[line.partition(" ")[0] for _, line in read_rows(file)] for file in dictionaries]
    subwords = tuple(map(_kind_of_subwords, symbols))
    folders = (dictionaries[0].parent, path.parent)
    settings = [folder / TEXT_SETTINGS for folder in folders]
    models = [folder / name for folder in folders for kind in subwords for name in USUAL_NAMES.get(kind, ())]
    return Base(
        path,
        backbone,
        tuple(file.absolute() for file in dictionaries),
        subwords,
        text_settings=next((file.absolute() for file in settings if file.is_file()), None),
        subword_model=next((file.absolute() for file in models if file.is_file()), None),
        tokenizers=tuple(map(_variant_of_moses, symbols, languages)),
        family=_family(config.model.rms_norm) if getattr(config.model, "pretrained_name", None) else None,
    )


def _pretrained_base(name: Path, options: ExperimentOptions) -> Base:
    """`preprocess` and `prepare` both take its name for --like."""
    _check_backbone(name, "transformer", options)
    check_path(Path(str(name).removeprefix(PREFIX)), "--base-model")
    if options.subword_model is not None:
        raise InputError(f"{name} brings its own tokenizer. Leave out --subword-model, and give raw text.")
    prompt_of(pretrained_text(name), (options.source, options.target))  # refuses a language before any work is done
    family = _family(family_of(name) is T5)
    return Base(name, "transformer", (), ("sentencepiece",) * 2, text_settings=name, subword_model=None, family=family)


def _family(is_t5: bool) -> str:
    return "t5" if is_t5 else "other"


def _check_backbone(path: Path, backbone: str, options: ExperimentOptions) -> None:
    if options.backbone not in ("", backbone):
        raise InputError(f"{path} has the backbone {backbone}, not {options.backbone}. Leave out --backbone.")


def _variant_of_moses(symbols: list[str], language: str) -> str | None:
    """Without its escapes, Moses would have cut such a symbol apart. So one is enough to show them."""
    escapes = any(MOSES_ESCAPE.search(symbol) for symbol in symbols)
    hyphens = any(symbol.lstrip(SENTENCEPIECE_MARKER) == "@-@" for symbol in symbols)
    is_shown = (escapes or hyphens) and usual_tokenizer(language) == "moses"
    return "moses" + "-escaped" * escapes + "-hyphens" * hyphens if is_shown else None


def _kind_of_subwords(symbols: list[str]) -> str:
    marked = {
        "sentencepiece": sum(symbol.startswith(SENTENCEPIECE_MARKER) for symbol in symbols),
        "bpe": sum(symbol.endswith("@@") for symbol in symbols),
    }
    return max(marked, key=marked.__getitem__) if any(marked.values()) else "none"
