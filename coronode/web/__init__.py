"""The status page, its JSON, the health probes and the metrics."""
