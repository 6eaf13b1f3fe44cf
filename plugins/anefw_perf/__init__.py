"""The cost of programs, and what timings say of a chip."""
