"""How each side of a corpus is tokenized and cut into subwords, as the flags of `preprocess` ask."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import is_pretrained
from fairseq_syntax.corpus.corpus import Corpus
from fairseq_syntax.corpus.options import PreprocessOptions
from fairseq_syntax.corpus.text.languages import base_language
from fairseq_syntax.corpus.text.pieces import read_model
from fairseq_syntax.corpus.text.pipeline import Pipeline, load_pipelines_for
from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text
from fairseq_syntax.corpus.text.subwords import read_codes
from fairseq_syntax.corpus.text.tags import USUAL_TAGS
from fairseq_syntax.corpus.text.tokenizers import usual_tokenizer
from fairseq_syntax.corpus.treatment_options import USUAL_PIECES

logger = logging.getLogger(__name__)

SIDES = ("source", "target")


@dataclass(frozen=True)
class Treatment:
    source: Pipeline
    target: Pipeline
    subwords: str
    sizes: tuple[int, int]  # of the subword models that are still to be learned; 0 learns none


def choose_treatment(corpus: Corpus, options: PreprocessOptions) -> Treatment:
    languages, known = (options.source_lang, options.target_lang), [side.language for side in corpus.pipelines]
    if not all(languages) or languages[0] == languages[1]:
        raise InputError("give two different languages with --source-lang and --target-lang (-s and -t).")
    if known and set(map(base_language, languages)) != set(known):
        raise InputError(f"{options.name} is in {' and '.join(known)}, not {' and '.join(languages)}.")
    if options.simplify and "zh" not in map(base_language, languages):
        logger.warning("--simplify has no effect, since neither language is Chinese")
    if options.like:
        return _like_earlier_text(options.like, options)
    subwords = options.subwords or _usual_subwords(corpus, options)
    source, target = (
        _with_flags(_usual(corpus, language, subwords, options.tokenized), side, subwords, options)
        for side, language in zip(SIDES, languages, strict=True)
    )
    return Treatment(source, target, subwords, (_size("source", subwords, options), _size("target", subwords, options)))


def _usual_subwords(corpus: Corpus, options: PreprocessOptions) -> str:
    """Raw text goes to SentencePiece, which loses nothing, unless the corpus or a flag calls for words and BPE."""
    flags = [getattr(options, f"{side}_{name}") for side in SIDES for name in ("tokenizer", "merges", "subword_model")]
    return "bpe" if corpus.pipelines or options.tokenized or any(flags) else "sentencepiece"


def _usual(corpus: Corpus, language: str, subwords: str, tokenized: bool) -> Pipeline:
    own = Pipeline(language, "none" if tokenized else usual_tokenizer(language))
    known = (side for side in corpus.pipelines if side.language == base_language(language))
    usual = replace(next(known, own), language=language)
    is_tokenized = tokenized or corpus.comes_tokenized(language)
    takes_raw_text = subwords == "sentencepiece" and not is_tokenized
    return replace(usual, tokenizer="none" if takes_raw_text else usual.tokenizer, tags=USUAL_TAGS)


def _with_flags(usual: Pipeline, side: str, subwords: str, options: PreprocessOptions) -> Pipeline:
    pipeline = replace(
        usual,
        tokenizer=getattr(options, f"{side}_tokenizer") or usual.tokenizer,
        lowercase=usual.lowercase or options.lowercase,
        simplify=usual.simplify or (options.simplify and base_language(usual.language) == "zh"),
    )
    model = getattr(options, f"{side}_subword_model")
    return _with_given_model(pipeline, subwords, model) if model else pipeline


def _with_given_model(pipeline: Pipeline, subwords: str, path: Path) -> Pipeline:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path of the subword model.")
    try:
        if subwords == "sentencepiece":
            return replace(pipeline, sentencepiece_model=read_model(path))
        return replace(pipeline, bpe_codes=read_codes(path))
    except InputError as error:
        raise InputError(f"{error} It was read for --subwords {subwords}.") from None


def _size(side: str, subwords: str, options: PreprocessOptions) -> int:
    size = options.size(side)
    if model := getattr(options, f"{side}_subword_model"):
        if size:
            logger.info("the %s is cut by %s, so no model of size %d is learned for it", side, model, size)
        return 0
    if subwords == "sentencepiece":  # `prepare` and `compare` are told one scheme for both sides
        return size or options.size("source") or options.size("target") or USUAL_PIECES
    return size


def _like_earlier_text(like: Path, options: PreprocessOptions) -> Treatment:
    """Another flag may repeat what the earlier text.json says, but must not contradict it."""
    languages = options.source_lang, options.target_lang
    if not (is_pretrained(like) or like.is_file()):
        raise InputError(f"{like}: no such file. Give --like the text.json that `preprocess` or `export` wrote.")
    sides = pretrained_text(like).pipelines(languages) if is_pretrained(like) else load_pipelines_for(like, languages)
    subwords = "sentencepiece" if any(side.subwords == "sentencepiece" for side in sides) else "bpe"
    if options.subwords not in (None, subwords):
        raise InputError(f"{like} was not made with --subwords {options.subwords}. Leave out that flag, or --like.")
    for side, earlier in zip(SIDES, sides, strict=True):
        if _with_flags(earlier, side, subwords, options) != earlier:
            raise InputError(
                f"{like} gives the {side} another tokenizer, case, script or subword model than the other "
                "flags do. Leave out those flags, or --like."
            )
        if options.size(side):
            kept = "the subword model" if earlier.has_subword_model else "the whole words"
            logger.info("the %s keeps %s of %s, so no model is learned for it", side, kept, like)
    return Treatment(*sides, subwords, (0, 0))
