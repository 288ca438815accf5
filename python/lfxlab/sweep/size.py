"""The limits on a sweep's size, which hold while it is read and before any cell is formed."""

from lfxlab.errors import UsageError

# Each refuses a slip that would run for weeks, and bounds the memory of a sweep and its report.
MAX_CELLS = 20_000
MAX_TRIALS = 1_000_000
MAX_EXPERIMENTS = 1000
MAX_VARIANTS = 1000


def check(cells: int, trials: int = 0) -> None:
    """Takes the counts so far. The rest of the file can only add to them."""
    for noun, count, limit in (("cells", cells, MAX_CELLS), ("trials", trials, MAX_TRIALS)):
        if count > limit:
            raise UsageError(f"the sweep has at least {count:,} {noun}, and the limit is {limit:,}")
