"""Which images to analyse, and slices to a volume."""
