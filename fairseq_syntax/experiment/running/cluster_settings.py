"""The values of --slurm, and what each job asks of the cluster."""

import os
import re
from dataclasses import dataclass

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running.steps import Job

DEFAULTS = {"timeout_min": "720", "cpus_per_task": "2"}
NUMBERS = (*DEFAULTS, "mem_gb")  # submitit's own settings; any other is an option of sbatch
ALIASES = {"time": "timeout_min"}
# sbatch's ways to ask for GPUs. Each pattern finds the count, which may be left out, and what stands before it.
TYPE_AND_COUNT = r"^(?P<kind>(?:[^:]+:)?)(?P<count>[0-9]+)$"
GPU_REQUESTS = dict.fromkeys(("gpus_per_node", "gpus_per_task", "gpus"), TYPE_AND_COUNT)
GPU_REQUESTS["gres"] = r"(?<![^,])(?P<kind>gpu(?::(?![0-9]+(?:,|$))[^:,]+)?)(?::(?P<count>[0-9]+))?(?![^,])"
TASK_COUNTS = ("ntasks", "ntasks_per_node", "tasks_per_node", "ntasks_per_gpu")
RESERVED = ("dependency", "job_name", "array", "nodes", *TASK_COUNTS, "output", "error", "signal")
# Sites have their users set these options in the environment. sbatch would let them win over --slurm.
VARIABLES = {f"SBATCH_{name.upper()}": name for name in ("account", "partition", "qos", "reservation", "constraint")}
VARIABLES |= {"SBATCH_WCKEY": "wckey", "SLURM_CLUSTERS": "clusters", "SBATCH_CLUSTERS": "clusters"}
WITHOUT_GPU = "cpu:"  # in front of a setting for the jobs that use no GPU


@dataclass
class Cluster:
    kind: str  # slurm, or local for submitit's executor that runs on this machine
    settings: dict[str, str]
    settings_without_gpu: dict[str, str]

    @property
    def gpus(self) -> int:
        """Those of one training."""
        found = (re.search(pattern, self.settings.get(name, "")) for name, pattern in GPU_REQUESTS.items())
        return max((int(match["count"] or 1) for match in found if match), default=0)

    @property
    def cores(self) -> int:
        return int(self.settings["cpus_per_task"])

    def settings_for(self, job: Job) -> dict[str, str]:
        """It asks for only as many GPUs as it can use, in the form in which the user did."""
        gpus, settings = min(job.gpus, self.gpus), dict(self.settings)
        for name in GPU_REQUESTS.keys() & settings.keys():
            request = rf"\g<kind>{':' * (name == 'gres')}{gpus}" if gpus else ""
            parts = re.sub(GPU_REQUESTS[name], request, settings.pop(name)).split(",")
            settings |= {name: ",".join(filter(None, parts))} if any(parts) else {}
        return settings | ({} if job.gpus else self.settings_without_gpu)


def cluster_of(options: ExperimentOptions) -> Cluster:
    settings = DEFAULTS | {name: os.environ[key] for key, name in VARIABLES.items() if os.environ.get(key)}
    without_gpu: dict[str, str] = {}
    for text in filter(None, options.slurm or ()):
        name, equals, value = text.removeprefix(WITHOUT_GPU).partition("=")
        name = name.lstrip("-").replace("-", "_")
        name = ALIASES.get(name, name)
        if not (equals and name) or (name in NUMBERS and not value.isdecimal()):
            raise InputError(
                f'--slurm cannot be "{text}". Give KEY=VALUE, with whole minutes, GB and cores as plain numbers.'
            )
        if name in RESERVED:
            raise InputError(
                f"--slurm {text}: the experiment sets {name} itself, and each job is one task on one node."
            )
        (without_gpu if text.startswith(WITHOUT_GPU) else settings)[name] = value
    cluster = Cluster(settings.pop("cluster", "slurm"), settings, without_gpu)
    if cluster.kind not in ("slurm", "local"):
        raise InputError(f"--slurm cluster={cluster.kind} is unknown. Choose slurm or local.")
    if options.devices not in ("", "cpu") or (cluster.kind == "slurm" and options.jobs > 1):
        raise InputError("Slurm chooses the devices and what runs at once. Leave out --devices and --jobs.")
    if cluster.kind == "local" and options.no_wait:
        raise InputError("--no-wait needs Slurm, since cluster=local starts each job from this command.")
    return cluster
