"""The size of a child's pipe, for the report."""

from lfxlab.running.capture import PIPE_BYTES

__all__ = ["PIPE_BYTES"]
