"""A folder to write a corpus in, and to run `preprocess` on."""

import io
from contextlib import redirect_stderr, redirect_stdout

from fairseq_syntax.cli.main import main

ZH_EN, EN_JA = ["-s", "zh", "-t", "en"], ["-s", "en", "-t", "ja"]
OWN = ["own", "-s", "en", "-t", "xx", "--tokenized", "--keep-repeats"]  # `plain` repeats train in valid and test


class Place:
    """A local copy, and what `preprocess` makes of it."""

    def __init__(self, folder):
        self.local, self.out = folder / "source" / "local", folder / "out"  # a name that the LDC's layout has too
        self.local.mkdir(parents=True)

    def write(self, name, text, encoding="utf-8"):
        (self.local / name).parent.mkdir(parents=True, exist_ok=True)
        (self.local / name).write_bytes(text.encode(encoding) if isinstance(text, str) else text)

    def plain(self, **texts):
        for split in ("train", "valid", "test"):
            for language, text in texts.items():
                self.write(f"{split}.{language}", text)

    def run(self, *args, status=0, local=True):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            found = main(["preprocess", *map(str, args), "--out", str(self.out), *["--local", str(self.local)] * local])
        self.log = err.getvalue()
        assert found == status, self.log
        return self.log.splitlines()[-1] if status else out.getvalue()

    def error(self, *args, **options):
        message = self.run(*args, status=1, **options)
        assert not list(self.out.parent.glob("out*"))
        return message

    def read(self, name):
        return (self.out / name).read_text(encoding="utf-8").splitlines()
