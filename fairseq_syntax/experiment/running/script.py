"""--dry-run: the plain commands of all steps that are still to be done, as a shell script."""

from collections.abc import Iterator

from fairseq_syntax.experiment.running.actions import Note, shell
from fairseq_syntax.experiment.running.steps import Job

HEADER = """\
# A folder's key, after the @, depends on the files that go into it. Where those are not made yet, the key below
# stands in for the one that a real run will have. The test sets, their references and the limit on a translation's
# length are certain only once the text is made, which --until data does.
set -e"""


def as_script(jobs: list[Job], environment: dict[str, str]) -> Iterator[str]:
    """The script's lines."""
    yield HEADER
    yield from (shell("export", f"{name}={value}") for name, value in environment.items())
    shown = set()
    for step in (step for job in jobs for step in job.steps()):
        if step.stamp in shown:
            continue
        shown.add(step.stamp)
        if step.is_done():
            yield f"\n# {step.title}: done already"
            yield from (str(showing) for showing in step.shown_by if not showing.is_in_place())
            continue
        yield f"\n# {step.title}"
        if changes := step.changes():
            yield str(Note("\n".join(changes)))
        yield shell("mkdir", "-p", step.folder)
        yield from map(str, (*step.actions, *step.shown_by))
