"""Runs child processes and threads, and stops them."""
