"""An import hook that mends fairseq 0.12.2 and Hydra 1.0 as they are imported.

A .pth file imports this module in every Python process, because fairseq fails before it reads --user-dir.
So it imports nothing itself: the workarounds load when fairseq or Hydra does.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


class Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if sys.meta_path[0] is not self:  # pytest puts its own finder first, and would load Hydra's plugin unmended
            sys.meta_path.remove(self)
            sys.meta_path.insert(0, self)
        if name.partition(".")[0] not in ("fairseq", "fairseq_cli", "fairseq_syntax", "hydra"):
            return None
        from fairseq_syntax_compat.loader import mended_spec

        return mended_spec(name, path, [finder for finder in sys.meta_path if finder is not self])


sys.meta_path.insert(0, Finder())
