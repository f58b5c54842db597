"""What the workarounds know of the plugin. They must not import it until they are called."""

PLUGIN = "fairseq_syntax"


def input_error(message: str) -> Exception:
    from fairseq_syntax.common.errors import InputError  # late, because the plugin imports fairseq

    return InputError(message)
