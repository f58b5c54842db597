"""From the name that a user gives a parser to the folder that holds it."""

import atexit
import json
import shutil
import tempfile
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.parsers.outside import LIBRARIES
from fairseq_syntax.syntax.parsers.saved_parser import DESCRIPTION, FORMAT_VERSION


def parser_folder(name: Path | str, kind: str | None = None) -> Path:
    """A folder stays as it is. `LIBRARY:NAME` becomes a temporary one, which lasts as long as this process."""
    library, colon, model = str(name).partition(":")
    if not colon or (Path(name) / DESCRIPTION).exists():
        return Path(name)
    if library not in LIBRARIES:
        if not library.isalpha() or Path(name).exists():
            return Path(name)
        known = ", ".join(f"{known}:" for known in LIBRARIES)
        raise InputError(f"{name} is no folder, and {library}: is no library of parsers. Choose from {known}")
    if not model:
        raise InputError(f"{name} names no model. Give its name or folder after the colon.")
    folder, kind = Path(tempfile.mkdtemp(prefix=f"{library}-parser-")), kind or "dependency"
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    settings = LIBRARIES[library].gather(str(Path(model).expanduser()), kind, folder)
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    description = {"format_version": FORMAT_VERSION, "kind": kind, "library": library}
    (folder / DESCRIPTION).write_text(json.dumps(description | {"files": files, "settings": settings}))
    return folder
