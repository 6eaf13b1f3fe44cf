"""Run arm64 code against modelled devices. See docs/firmware-emulation.md."""
