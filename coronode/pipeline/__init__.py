"""The one analysis, and the durable job around it."""
