"""Finding functions, with or without symbols."""
