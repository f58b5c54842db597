"""A data-bin keeps the text.json of its text, so that an exported model treats new text alike."""

import logging
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import is_pretrained
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS, Pipeline, load_pipelines, load_pipelines_for
from fairseq_syntax.corpus.text.pretrained.languages import prompt_of
from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text
from fairseq_syntax.syntax.data_bin.manifest import Manifest
from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions

logger = logging.getLogger(__name__)


def settings_to_copy(options: PrepareOptions, manifest: Manifest) -> Path | None:
    """Return the text.json beside the first text, unless the data-bin has one or has its main text from elsewhere."""
    if not (prefixes := options.prefixes()):
        return None
    languages, kept = (manifest.source_lang, manifest.target_lang), Path(options.destdir, TEXT_SETTINGS)
    found = Path(f"{next(iter(prefixes.values()))}.{manifest.source_lang}").with_name(TEXT_SETTINGS)
    if not found.is_file() or {side.language for side in load_pipelines(found)} != set(languages):
        return None
    if not kept.exists():
        return found if options.trainpref or manifest.splits.keys() == prefixes.keys() else None
    if load_pipelines_for(kept, languages) != load_pipelines_for(found, languages):
        if options.trainpref:
            raise InputError(f"{kept} exists and differs from {found}. Use another --destdir, or delete it first.")
        logger.warning("%s differs from %s, which stays. Treat new text with `preprocess --like`.", found, kept)
    return None


def pretrained_pipelines(options: PrepareOptions, manifest: Manifest) -> tuple[Pipeline, ...]:
    """Return the pipelines of the pretrained model that --like names, or that it or the data-bin was made for."""
    languages = (manifest.source_lang, manifest.target_lang)
    if not options.prefixes():
        return ()
    if options.like and is_pretrained(options.like):
        prompt_of(text := pretrained_text(options.like), languages)  # refuses a language before any work is done
        return text.pipelines(languages)
    kept = Path(options.like or options.destdir, TEXT_SETTINGS)
    return load_pipelines_for(kept, languages) if kept.is_file() and load_pipelines(kept)[0].is_pretrained else ()
