"""Which of fairseq's settings cannot change a model. Every other one is part of the model's identity."""

from fairseq_syntax.experiment.settings.resolving import Settings

WITHOUT_EFFECT = {
    # What is logged, and where.
    *("common.log_interval", "common.log_format", "common.log_file", "common.no_progress_bar", "common.reset_logging"),
    *("common.tensorboard_logdir", "common.wandb_project", "common.azureml_logging", "common.aim_repo"),
    *("common.aim_run_hash", "common.profile", "common.all_gather_list_size", "task.eval_bleu_print_samples"),
    # What is checked.
    "task.max_unknown_share",
    # How batches are loaded, and memory is freed.
    *("dataset.num_workers", "dataset.data_buffer_size", "common.empty_cache_freq", "common.plasma_path"),
    # Where it runs, so that a training can go on elsewhere. The report names the machines that it had.
    *("common.cpu", "checkpoint.load_checkpoint_on_all_dp_ranks"),
    *(
        f"distributed_training.{name}"
        for name in (
            *("distributed_world_size", "distributed_num_procs", "nprocs_per_node", "distributed_backend"),
            *("distributed_init_method", "distributed_port", "heartbeat_timeout"),
        )
    ),
}
# The experiment fills these in. The data-bin and the package count by their content, and not by their paths.
PLACES = ("task.data", "checkpoint.save_dir", "hydra.run.dir", "common.user_dir")
DEVICES = "distributed_training.distributed_world_size"
SENTENCES, TOKENS = FOR_EACH_DEVICE = ("dataset.batch_size", "dataset.max_tokens")


def with_effect(settings: Settings) -> Settings:
    """Those of the search count for each decoding, and not for the model."""
    of_training = (key for key in settings if not key.startswith("generation."))
    return {key: settings[key] for key in of_training if key not in WITHOUT_EFFECT and key not in PLACES}


def batches_over_all_devices(settings: Settings) -> Settings:
    return {key: settings[key] * settings[DEVICES] for key in FOR_EACH_DEVICE if isinstance(settings.get(key), int)}
