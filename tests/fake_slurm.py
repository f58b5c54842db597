"""Slurm's programs, over a queue in a JSON file. `python fake_slurm.py FILE PROGRAM ARGUMENT...` runs one.

They answer as those of Slurm 22.05 do, with these differences. Ended jobs are forgotten at once, and every partition
is hidden. As in later versions, srun fills the node with tasks, and --gpus-per-task needs a count of tasks.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

CORES = 8
POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


def options_in(words):
    return dict(word[2:].partition("=")[::2] for word in words if word.startswith("--"))


def expanded(pattern, job_id):
    """The name of an output file."""
    return re.sub(r"%[0-9]*([%a-zA-Z])", lambda match: {"%": "%", "j": job_id}.get(match[1], "0"), pattern)


def sbatch(state, script):
    options = options_in(shlex.split(" ".join(re.findall("^#SBATCH (.*)", Path(script).read_text(), re.MULTILINE))))
    for name, value in os.environ.items():  # they win over the script
        if name.startswith("SBATCH_"):
            options[name.removeprefix("SBATCH_").lower().replace("_", "-")] = value
    if "gpus-per-task" in options and "ntasks" not in options:
        sys.exit("sbatch: error: Invalid generic resource (gres) specification")
    if options.get("partition") == "missing":
        sys.exit("sbatch: error: Batch job submission failed: Invalid partition name specified")
    if len(state["queue"]) >= state["limit"]:
        sys.exit(f"sbatch: error: {state['reason']}\nsbatch: error: Batch job submission failed: {POLICY}")
    job_id = str(len(state["jobs"]) + 1)
    needs = [other for other in re.findall(r"afterok:(\d+)", options["dependency"]) if other in state["queue"]]
    state["jobs"][job_id] = {
        "options": options,
        "needs": needs,
        "script": Path(script).read_text(),
        "environment": dict(os.environ),
    }
    state["queue"].append(job_id)
    print("Submitted batch job", job_id)


def squeue(state, *words):
    options = options_in(words)
    if state["silences"]:
        state["silences"] -= 1
        return state.get("silence", "slurm_load_jobs error: Socket timed out on send/recv operation")
    ids = options["jobs"].split(",") if "jobs" in options else state["queue"] * ("all" in options)
    if "jobs" in options and len(ids) == 1 and ids[0] not in state["queue"]:
        return "slurm_load_jobs error: Invalid job id specified"
    if is_shown("SQUEUE_", options, state):
        print(*(job_id for job_id in ids if job_id in state["queue"]), sep="\n")


def scancel(state, *words):
    if is_shown("SCANCEL_", options_in(words), state):
        state["queue"] = [job_id for job_id in state["queue"] if job_id not in words]


def is_shown(prefix, options, state):
    """Not if a variable filters the jobs, or if they are on another cluster than the one that is asked."""
    clusters = {job["options"].get("clusters") for job in state["jobs"].values()}
    return clusters <= {options.get("clusters")} and not any(name.startswith(prefix) for name in os.environ)


def srun(state, *words):
    start = next(index for index, word in enumerate(words) if word[0] != "-" and words[index - 1] != "--output")
    job_id = os.environ["SLURM_JOB_ID"]
    job = state["jobs"][job_id]["options"]
    tasks = int((job | options_in(words[:start])).get("ntasks", CORES // int(job["cpus-per-task"])))
    with Path(expanded(words[words.index("--output") + 1], job_id)).open("a") as log:
        for rank in range(tasks):
            environment = os.environ | {"SLURM_PROCID": str(rank), "SLURM_NTASKS": str(tasks)}
            subprocess.run(words[start:], env=environment, stdout=log, stderr=log, check=True)


if __name__ == "__main__":
    file, state = Path(sys.argv[1]), json.loads(Path(sys.argv[1]).read_text())
    program = {program.__name__: program for program in (sbatch, squeue, scancel, srun)}[sys.argv[2]]
    error = program(state, *sys.argv[3:])
    file.write_text(json.dumps(state))
    sys.exit(error)
