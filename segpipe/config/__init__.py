"""From YAML to a validated pipeline: read, layer, validate."""
