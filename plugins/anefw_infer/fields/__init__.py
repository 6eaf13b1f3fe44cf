"""Find the bit ranges that follow the parameters of the probes."""
