"""The lines of Python that run an exported model with another library alone."""

from dataclasses import dataclass, field
from typing import Any

from fairseq_syntax.corpus.text.languages import base_language
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.corpus.text.tokenizers import NEEDLESS_SPACE, TOKENIZERS, Moses, Segmenter

IN_BATCHES = """def translate(lines, batch_size=32):
    texts = [line for line in lines if line.strip()]
    batches = (texts[first : first + batch_size] for first in range(0, len(texts), batch_size))
    found = (text for batch in batches for text in translate_batch(batch))
    return [next(found) if line.strip() else "" for line in lines]"""
SINGLE_SPACES = '" ".join(line.split())'


@dataclass
class Usage:
    """`body` turns the list `lines` from the source's words into the target's. This class adds their tokenizers."""

    source: Pipeline
    target: Pipeline
    packages: list[str]
    imports: list[str]
    setup: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)

    def needs(self, package: str, statement: str, *setup: str) -> None:
        self.packages += package.split()
        self.imports.append(statement)
        self.setup += setup

    @staticmethod
    def limit(search: dict[str, Any], source_length: str) -> str:
        return f"limit = int({search['max_len_a']} * {source_length} + {search['max_len_b']})"

    def text(self) -> str:
        """Return the Markdown that installs the libraries and defines `translate`."""
        before, after = self._to_words(), self._from_words()
        body = [*(f"lines = [{step} for line in lines]" for step in before), *self.body]
        body += [*(f"lines = [{step} for line in lines]" for step in after), "return lines"]
        program = [*sorted(set(self.imports)), "", 'folder = "."  # this folder', *self.setup, "", ""]
        program += ["def translate_batch(lines):", *(f"    {line}" for line in body), "", "", IN_BATCHES]
        install = " ".join(dict.fromkeys(self.packages))
        return "\n".join(["```sh", f"pip install {install}", "```", "", "```python", *program, "```"])

    def _to_words(self) -> list[str]:
        """List the expressions that a source line goes through."""
        source, steps = self.source, []
        kind = TOKENIZERS[source.tokenizer]
        if source.simplify:
            self.needs("opencc", "import opencc", 'simplifier = opencc.OpenCC("t2s")')
            steps.append("simplifier.convert(line)")
        if issubclass(kind, Moses):
            self.needs("sacremoses", "import sacremoses", f"moses = sacremoses.MosesTokenizer({_code(source)})")
            options = f"escape={kind.escapes}, aggressive_dash_splits={getattr(kind, 'splits_hyphens', False)}"
            steps.append(f"moses.tokenize(line, {options}, return_str=True)")
        elif source.tokenizer == "jieba":
            self.needs("jieba", "import jieba")
            steps.append('" ".join(jieba.cut(line))')
        elif source.tokenizer == "fugashi":
            self.needs("fugashi unidic-lite", "import fugashi", "tagger = fugashi.Tagger()")
            steps.append('" ".join(word.surface for word in tagger(line))')
        return [*steps, SINGLE_SPACES + ".lower()" * source.lowercase]

    def _from_words(self) -> list[str]:
        kind = TOKENIZERS[self.target.tokenizer]
        if issubclass(kind, Moses):
            self.needs("sacremoses", "import sacremoses", f"joiner = sacremoses.MosesDetokenizer({_code(self.target)})")
            return [f"joiner.detokenize(line.split(), unescape={kind.escapes})"]
        if issubclass(kind, Segmenter):
            self.needs("", "import re", f"needless_space = re.compile({NEEDLESS_SPACE.pattern!a})")
            return [SINGLE_SPACES, 'needless_space.sub("", line)']
        return [SINGLE_SPACES]


def _code(side: Pipeline) -> str:
    return repr(side.language if side.first_rules else base_language(side.language))
