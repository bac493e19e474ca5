"""Phantoms, data sets, the trainer and the metrics."""
