"""From a lumen map to named, measured segments."""
