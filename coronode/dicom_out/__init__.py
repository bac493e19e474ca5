"""SEG, SR and Secondary Capture, and their delivery."""
