"""Runs the real code on simulated cores."""
