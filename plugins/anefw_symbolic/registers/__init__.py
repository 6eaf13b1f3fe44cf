"""Register maps, merged from single accesses."""
