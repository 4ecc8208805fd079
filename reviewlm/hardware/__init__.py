"""Devices, threads, and the fastest matrix products on each."""
