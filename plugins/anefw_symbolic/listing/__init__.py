"""Show the arm64 code of a driver or a firmware, with what the analyses know of it."""
