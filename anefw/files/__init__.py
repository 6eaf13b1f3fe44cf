"""The user's files: find them, read their manifests, load them, and write one without losing another."""
