import runpy
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

HOOK = "fairseq_syntax_compat.pth"
TEXT_EXTRAS = {
    "moses": [],  # this and sentencepiece are always installed, and stay as names that install lines may hold
    "zh": ["jieba>=0.42", "opencc>=1.1"],
    "ja": ["fugashi>=1.3", "unidic-lite==1.0.8"],
    "sentencepiece": [],
}
TEXT = [package for packages in TEXT_EXTRAS.values() for package in packages]
PARSER_EXTRAS = {
    "pretrained": ["transformers>=5,<6", "language-data>=1.3,<2", "protobuf>=4", "tokenizers<1"],
    "spacy": ["spacy>=3.8,<4"],
    "stanza": ["stanza>=1.15,<1.16"],  # earlier ones load pickles, and its states come from inside its parser
}
PARSERS = [package for packages in PARSER_EXTRAS.values() for package in packages]
ALIGNER = ["sil-thot>=3.5.4,<4"]  # for grafting and the forest-to-string system
CTRANSLATE2 = ["ctranslate2>=4.6,<5"]  # for export --format ctranslate2
DEVELOPMENT = ["pytest", "pytest-xdist", "hypothesis", "conllu", "nltk", "ruff", "mypy", "setuptools>=70.1"]
DEVELOPMENT += ["import-linter>=2.6"]  # it checks the order of the folders
DEVELOPMENT += ["triton; sys_platform == 'linux'"]  # a CUDA build of torch brings its own
DEVELOPMENT += ["joblib>=1.3"]  # the GPU check compares several models at once


class BuildWithHook(build_py):
    """Puts the .pth file at the top of site-packages, where Python runs it at start-up."""

    def run(self) -> None:
        super().run()
        # An editable wheel holds what is installed, not what is built.
        top = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.mkpath(top)
        self.copy_file(HOOK, str(Path(top, HOOK)))


setup(
    name="fairseq-syntax",
    version=runpy.run_path("fairseq_syntax/version.py")["VERSION"],
    description="Source-side syntax for fairseq translation models",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    packages=find_packages(include=["fairseq_syntax*"]),
    python_requires=">=3.11,<3.14",  # each new Python has removed something that fairseq or Hydra needs
    install_requires=[
        "fairseq==0.12.2",
        "supar==1.1.4",
        "torch>=2.11,<2.17",  # fairseq uses what torch removes, so the bound follows what has been tested
        "hydra-core>=1.0.7,<1.1",
        "numpy>=2,<3",
        "sacrebleu>=2.4,<3",
        "sacremoses>=0.1,<1",
        "sentencepiece>=0.2,<0.3",
        "langcodes>=3.5,<4",
        "regex>=2024.4",
        "lxml>=5",
        "pyarrow>=17",
        "subword-nmt>=0.3.8,<0.4",
        "safetensors>=0.4,<1",
        "dill>=0.3",
        "filelock>=3.12",
        "tqdm>=4.66,<5",
        "jinja2>=3.1,<4",
        "matplotlib>=3.8,<4",
        "tabulate>=0.9",
        "pooch>=1.8,<2",
        "submitit>=1.5,<2",
    ],
    extras_require={
        **TEXT_EXTRAS,
        **PARSER_EXTRAS,
        "text": TEXT,
        "aligner": ALIGNER,
        "ctranslate2": CTRANSLATE2,
        "tensorboard": ["tensorboard>=2.18,<3"],
        "forest-to-string": ALIGNER,
        "dev": TEXT + PARSERS + ALIGNER + CTRANSLATE2 + DEVELOPMENT,
    },
    package_data={
        "fairseq_syntax.evaluation.report": ["*.html"],
        "fairseq_syntax.experiment": ["configs/**/*.yaml"],
        "fairseq_syntax.corpus.known": ["*.sha256"],
    },
    entry_points={"console_scripts": ["fairseq-syntax = fairseq_syntax.cli.main:main"]},
    cmdclass={"build_py": BuildWithHook},
)
