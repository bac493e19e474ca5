"""The labelled tree and the curved reformats."""
