"""Figures: a `spec` says what to show, `plan` gathers a `chart`, and `draw` writes the files."""
