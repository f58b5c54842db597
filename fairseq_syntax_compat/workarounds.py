"""Which workaround mends which module of fairseq 0.12.2 and Hydra 1.0.

tests/system/test_compat.py says which test fails without each.
"""

from collections.abc import Callable
from typing import Any

from fairseq_syntax_compat.checkpoints import allow_checkpoint_types, name_bad_checkpoints
from fairseq_syntax_compat.importing import (
    hashable_configs,
    import_hydra_plugins_plainly,
    importable_typing_io,
    mute_tensorboard_advice,
    optional_torchscript,
)
from fairseq_syntax_compat.running import (
    avoid_transformer_fast_path,
    check_tensorboard_first,
    detect_nans_in_the_forward_pass,
    keep_lines_with_their_ids,
    let_tasks_make_updates,
    spell_tokens_from_the_host,
    split_input_at_newlines_only,
    unscale_amp_gradients_once,
)
from fairseq_syntax_compat.saved_files import (
    copy_checkpoints_whole,
    find_languages_with_hyphens,
    keep_overwrite_flags,
    let_tasks_check_checkpoints,
    read_checkpoints_on_every_device,
)
from fairseq_syntax_compat.settings import (
    complete_legacy_model_config,
    find_installed_plugin,
    give_validation_a_default_task,
    let_hydra_errors_through,
    list_every_flag_in_help,
    note_given_options_under_hydra,
    register_plugin_before_hydra_composes,
)

# A package's entry also holds for each module in it.
DURING_IMPORT = {
    "fairseq": hashable_configs,
    "fairseq.models.model_utils": optional_torchscript,
    "hydra": hashable_configs,
    "hydra.grammar": importable_typing_io,
    "hydra.core.override_parser": importable_typing_io,
}
AFTER_IMPORT: dict[str, list[Callable[[Any], None]]] = {
    "fairseq.checkpoint_utils": [allow_checkpoint_types, name_bad_checkpoints],
    "fairseq.data.data_utils": [find_languages_with_hyphens],
    "fairseq.data.dictionary": [keep_overwrite_flags, spell_tokens_from_the_host],
    "fairseq.dataclass.initialize": [note_given_options_under_hydra],
    "fairseq.distributed.utils": [check_tensorboard_first],
    "fairseq.nan_detector": [detect_nans_in_the_forward_pass],
    "fairseq.trainer": [let_tasks_check_checkpoints, let_tasks_make_updates, read_checkpoints_on_every_device],
    "fairseq.file_io": [copy_checkpoints_whole],
    "fairseq.hub_utils": [keep_lines_with_their_ids],
    "fairseq.logging": [mute_tensorboard_advice],
    "fairseq.optim.amp_optimizer": [unscale_amp_gradients_once],
    "fairseq.options": [give_validation_a_default_task, list_every_flag_in_help],
    "fairseq.utils": [find_installed_plugin],
    "fairseq.modules.transformer_layer": [avoid_transformer_fast_path],
    "fairseq.models": [complete_legacy_model_config],
    "fairseq_cli.hydra_train": [register_plugin_before_hydra_composes],
    "fairseq_cli.interactive": [split_input_at_newlines_only],
    "hydra.core.plugins": [import_hydra_plugins_plainly],
    "hydra._internal.utils": [let_hydra_errors_through],
}
