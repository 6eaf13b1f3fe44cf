"""The processor: Unicorn, its RAM, its instruction count and its system registers."""
