"""The networks, their weights, and inference."""
