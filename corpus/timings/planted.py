"""Made-up timings of a made-up chip, whose figures are known. Run it to write planted.csv."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Planted:
    launch_us: float = 100
    peak_tflops: float = 10
    bandwidth_gb_s: float = 50
    cliff_mib: float = 12
    slowdown: float = 2
    slows_compute: bool = False
    overlaps: bool = True
    zeros_skipped: bool = True
    noise: float = 0.04

    def rows(self, seed: int) -> Iterator[str]:
        """Matmuls of few rows, which memory bounds, and of many, which compute bounds."""
        chance = random.Random(seed)
        sizes = [16 * round(4 * 1.26**step) for step in range(21)]
        shapes = [(rows, size, 0.0) for rows in (16, 2048) for size in sizes]
        shapes += [(2048, sizes[-1], sparsity) for sparsity in (0.25, 0.5, 0.75, 0.9)]
        yield "m,k,n,sparsity,time_ms"
        for rows, size, sparsity in shapes:
            moved = 2 * size * size + 4 * rows * size
            compute = 2 * rows * size * size * (1 - sparsity * self.zeros_skipped) / self.peak_tflops / 1e9
            memory = moved / self.bandwidth_gb_s / 1e6
            if moved > self.cliff_mib * 2**20:
                compute, memory = compute * (self.slowdown if self.slows_compute else 1), memory * self.slowdown
            time = self.launch_us / 1e3 + (max(compute, memory) if self.overlaps else compute + memory)
            yield f"{rows},{size},{size},{sparsity},{time * chance.lognormvariate(0, self.noise):.4g}"


if __name__ == "__main__":
    Path(__file__).with_suffix(".csv").write_text("\n".join(Planted().rows(seed=0)) + "\n")
