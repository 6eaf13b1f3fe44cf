"""Finding device registers: each function is surveyed alone, and then the surveys are weighed together."""
