"""What timings say of the hardware, and the microbenchmarks that would say more."""
