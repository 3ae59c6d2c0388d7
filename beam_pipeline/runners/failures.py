"""Finding the cause in a failed job. A worker's exception reaches the launcher as text, inside the runner's own."""

import re
import traceback

import grpc

from beam_pipeline.errors import DataError, JobLost, PairfoldError, UsageError

_STEP = r" \[while running '"
_OURS = re.compile(rf"beam_pipeline\.errors\.(DataError|UsageError): ((?:(?!\nTraceback ).)*?){_STEP}", re.DOTALL)
_SYSTEM = re.compile(rf"\[Errno \d+\] (?:[^\n]*Detail: \[errno \d+\] )?([^\n]*?)(?:{_STEP}|$)", re.MULTILINE)
_JAVA_MEMORY = re.compile(r"\b(?:OutOfMemoryError|OutOfDirectMemoryError)\b(?:: ([\w ]+\w))?")
_WRAPPING = re.compile(r"^Pipeline \S+ failed in state \w+: |^Caused by: |\b(?:org|java)\.[\w.$]+Exception: ")
_JAVA_SETTINGS = {
    "flink": "taskmanager.memory.task.heap.size (for direct buffers, taskmanager.memory.task.off-heap.size)",
    "spark": "spark.executor.memory (with a local master, the job server's -Xmx)",
}


def cause_of(error: Exception, runner: str = "local") -> PairfoldError | None:
    """The error that a user can act on, or None for one that is not understood."""
    if isinstance(error, PairfoldError):
        return type(error)(re.sub(f"{_STEP}.*", "", str(error), flags=re.DOTALL))
    text = "".join(traceback.format_exception_only(error))
    if found := _OURS.findall(text):
        return (UsageError if found[-1][0] == "UsageError" else DataError)(found[-1][1])
    if java := _JAVA_MEMORY.search(text):
        setting = _JAVA_SETTINGS.get(runner, "its heap size")
        return DataError(
            f"a Java process on {runner} ran out of memory ({java[1] or 'heap'}). Nothing was written. Raise {setting}."
        )
    if found := _SYSTEM.findall(text):
        return DataError(f"{found[-1]}. Nothing was written.")
    if "MemoryError" in text:
        fix = "Pass fewer --workers" if runner == "local" else "Give each worker more"
        return DataError(f"a Python worker ran out of memory. Nothing was written. {fix}.")
    return None


def is_ours(error: Exception) -> bool:
    return bool(_OURS.search(str(error)))


def last_words(error: BaseException | str) -> str:
    """The line that says most about a cluster's failure that is not understood."""
    text = error.details() or "" if isinstance(error, grpc.Call) else str(error)
    lines = [line for line in text.splitlines() if line[:1].isalpha() and not line.startswith("End of exception")]
    return _WRAPPING.sub("", (lines or [repr(error)])[-1])[:500].rstrip(".")


def unexplained(error: Exception, runner: str) -> DataError:
    if runner == "prism":
        advice = "Prism holds everything in memory, which may have run out; PAIRFOLD_DEBUG=1 shows its log."
    else:
        advice = "A worker may have been lost, or have run out of memory; the cluster's logs say more."
    return DataError(f"the job failed on {runner}, and nothing was written: {last_words(error)}. {advice}")


def lost(why: str, job: str) -> JobLost:
    return JobLost(f"{why}. The job may still be running, so its files are left alone.\nIt is {job}")
