"""Finding the cause in a failed job. A worker's exception reaches the launcher as text, inside the runner's own."""

import re
import traceback

from beam_pipeline.errors import DataError, PairfoldError, UsageError

_STEP = r" \[while running '"
_OURS = re.compile(rf"beam_pipeline\.errors\.(DataError|UsageError): ((?:(?!\nTraceback ).)*?){_STEP}", re.DOTALL)
_SYSTEM = re.compile(rf"\[Errno \d+\] (?:[^\n]*Detail: \[errno \d+\] )?([^\n]*?)(?:{_STEP}|$)", re.MULTILINE)
_WRAPPING = re.compile(r"^Pipeline \S+ failed in state \w+: |\b(?:org|java)\.[\w.$]+Exception: ")


def cause_of(error: Exception) -> PairfoldError | None:
    """The error that a user can act on, or None for one that is not understood."""
    if isinstance(error, PairfoldError):
        return type(error)(re.sub(f"{_STEP}.*", "", str(error), flags=re.DOTALL))
    text = "".join(traceback.format_exception_only(error))
    if found := _OURS.findall(text):
        return (UsageError if found[-1][0] == "UsageError" else DataError)(found[-1][1])
    if found := _SYSTEM.findall(text):
        return DataError(f"{found[-1]}. Nothing was written.")
    if "MemoryError" in text:
        return DataError("a worker ran out of memory. Pass fewer --workers or a smaller --shard-size.")
    return None


def last_words(error: Exception) -> str:
    """The line that says most about a cluster's failure that is not understood."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    last = _WRAPPING.sub("", (lines or [repr(error)])[-1])
    return f"{last[:500].rstrip('.')}. A worker may have been lost; the cluster's logs say more."
