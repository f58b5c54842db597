"""The size of an update, which an experiment gives for all devices together and fairseq takes for each."""

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.settings.effects import DEVICES, SENTENCES, TOKENS
from fairseq_syntax.experiment.settings.resolving import Settings

BY_TEXT = "task.batch_by_text"  # with it, a forest's batches hold the same sentences as the baseline's


def batch_of_each_device(options: ExperimentOptions, configured: Settings, of_user: Settings, devices: int) -> Settings:
    """A flag replaces the configs' kind of batch. What the user has set is for each device already, and stays."""
    if devices < 1:
        raise InputError(f"{DEVICES} cannot be {devices}. Give 1 or more.")
    tokens = asked_tokens(options, configured)
    sentences = None if options.batch_tokens else options.batch_size or configured.get(SENTENCES)
    if sentences and sentences % devices and SENTENCES not in of_user:
        raise InputError(f"{sentences} sentences do not divide among {devices} devices. Give a --batch-size that does.")
    batch: Settings = {SENTENCES: sentences and sentences // devices}
    if tokens or configured.get(BY_TEXT):
        batch |= {TOKENS: tokens and max(tokens // devices, 1), BY_TEXT: bool(tokens)}
    return {key: value for key, value in batch.items() if key not in of_user}


def asked_tokens(options: ExperimentOptions, configured: Settings) -> int | None:
    has_token_batches = configured.get(BY_TEXT) and not options.batch_size
    return options.batch_tokens or (configured.get(TOKENS) if has_token_batches else None)
