"""The passes that make a model one that the chip can run, in their order.

Each gives a graph that can be evaluated. All are exact in real numbers, but for those that state a `bound`.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from anefw import UnsupportedError
from anefw.graph import Array, Graph, Origin, Rule, fuse, recognise, rewrite_counting
from anefw_compile.casts import to_halves
from anefw_compile.passes import (
    comparisons,
    expansions,
    gates,
    guards,
    joining,
    legalize,
    logarithms,
    masks,
    nan_guards,
    padding,
    products,
    quantised_activations,
    quantised_weights,
    ranges,
    rehearsal,
    scaling,
    sines,
    squares,
    statistics,
    whole_numbers,
    wide_axes,
    windows,
)
from anefw_compile.target import Target


@dataclass(frozen=True, kw_only=True)
class Options:
    split_gelu: bool = True
    scale_norms: bool = True
    samples: Mapping[str, Array] | None = None
    """Real inputs, whose ranges choose the scales of the tensors."""


@dataclass(frozen=True)
class GraphPass:
    name: str
    run: Callable[[Graph], Graph]
    bound: str | None = None
    """For an approximation, how far its result may be from that of the graph that it is given."""
    changes: str | None = None
    """The same as a cause that `precision` can name."""


def passes(target: Target, options: Options) -> Iterator[GraphPass]:
    yield GraphPass("trace origins", _with_origins)
    yield GraphPass("whole numbers", whole_numbers.checked)
    yield GraphPass("quantised activations", quantised_activations.lowered, "half a step of each code", "quantisation")
    yield _by_rules("products", *products.RULES, bound="nothing, unless a whole row of a mask is past fp16")
    yield _by_rules(
        "truth values",
        *comparisons.RULES,
        *nan_guards.RULES,
        bound="nothing, for finite numbers that fp16 tells from 0",
    )
    yield _by_rules("fuse padding", *padding.RULES)
    yield _by_rules("windows", *windows.rules(target), expansions.batch_norm, bound="nothing, for numbers within fp16")
    yield _by_rules("statistics", *statistics.RULES)
    yield GraphPass(
        "recognise", lambda graph: recognise(graph)[0], "a constant moves by no more than fp16's rounding", "constants"
    )
    yield GraphPass(
        "masks", masks.clamped, "nothing, while the scores of a softmax lie within 1000 of each other", "mask"
    )
    if options.split_gelu:
        yield _by_rules("gates", *gates.RULES)
    yield _by_rules("clamps", *guards.CLAMP_RULES)
    yield _by_rules("logarithms", *logarithms.RULES)
    yield GraphPass("fuse", lambda graph: fuse(graph)[0])
    if options.samples is not None:
        yield GraphPass("ranges", partial(ranges.calibrated, samples=options.samples))
    yield _by_rules("scale products", *scaling.PRODUCT_RULES)
    yield _by_rules(
        "expand", *(() if options.scale_norms else [expansions.plain_norm]), *expansions.RULES, *sines.RULES
    )
    if options.scale_norms:
        yield _by_rules("sums of squares", *squares.RULES)
    yield _by_rules(
        "guards", *guards.RULES, bound="a tensor moves by no more than fp16's rounding", changes="underflow"
    )
    yield _by_rules("join tasks", *joining.RULES)
    yield _by_rules("scale constants", *scaling.RULES)
    yield _by_rules("wide axes", *wide_axes.rules(target))
    yield GraphPass(
        "quantised weights", partial(quantised_weights.packed, target), "each scale is rounded to fp16", "constants"
    )
    yield _by_rules(
        "round",
        legalize.held_limit,
        legalize.rule(target),
        bound="each constant is rounded to fp16",
        changes="constants",
    )


def lowered(target: Target, graph: Graph, options: Options | None = None) -> Graph:
    return lowered_with(target, graph, options or Options())[0]


def lowered_with(target: Target, graph: Graph, options: Options) -> tuple[Graph, Options]:
    """Also the options that it took: samples are set aside if the scales that they give make the result worse.

    Raise `UnsupportedError` with every node that is past the chip's limits, or that fp16 cannot hold.
    """
    if (samples := options.samples) is None:
        return _through_passes(target, graph, options), options
    ranges.check_samples(graph, samples)
    with np.errstate(all="ignore"):
        exact = graph.evaluate(samples)

        def attempt(chosen: Options) -> tuple[Graph, float]:
            result = _through_passes(target, graph, chosen)
            return result, rehearsal.rehearse(result, samples, exact)

        def unscaled_if_right() -> tuple[Graph, Options] | None:
            """A huge value that does not matter, such as a mask's before a maximum, may have set a scale."""
            with suppress(UnsupportedError), warnings.catch_warnings(action="ignore"):
                result, error = attempt(plain := replace(options, samples=None))
                return (result, plain) if error <= rehearsal.HARMLESS_ERROR else None
            return None

        try:
            scaled, error = attempt(options)
        except UnsupportedError:
            if found := unscaled_if_right():
                return found
            raise
        return (error > rehearsal.HARMLESS_ERROR and unscaled_if_right()) or (scaled, options)


def _through_passes(target: Target, graph: Graph, options: Options) -> Graph:
    for step in passes(target, options):
        graph = step.run(graph)
    for name, node in graph.outputs.items():
        if node.op == "constant":  # No task reads it, so no pass has checked that fp16 holds it.
            to_halves(f"the output {name}", node.value)
    return graph


def _by_rules(name: str, *rules: Rule, bound: str | None = None, changes: str | None = None) -> GraphPass:
    return GraphPass(name, lambda graph: rewrite_counting(graph, *rules)[0], bound, changes)


def _with_origins(graph: Graph) -> Graph:
    return graph.rewrite(lambda old, node: replace(node, origin=Origin(old)) if node.inputs else node)
