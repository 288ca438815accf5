"""The machines that lfx can simulate. See docs/machines.md."""

from lfxlab.simulate.machines.machine import Machine
from lfxlab.simulate.machines.reading import load, shipped, summaries

__all__ = ["Machine", "load", "shipped", "summaries"]
