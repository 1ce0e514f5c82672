"""Benchmarks on the lab, each figure beside its baseline from the same run: `make bench`."""
