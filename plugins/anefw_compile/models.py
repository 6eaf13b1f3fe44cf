"""The compiler of models, as the core's hook offers it to other plugins."""

from typing import TYPE_CHECKING, Any

from anefw import CompiledModel, Environment, ModelCompiler, ModelRisk, Stage

if TYPE_CHECKING:
    from collections.abc import Iterator

    from anefw.graph import Graph


class Compiler(ModelCompiler):
    def risks(self, graph: "Graph", generation: str, environment: Environment) -> "Iterator[ModelRisk]":
        from anefw_compile.risks import risks
        from anefw_compile.target import find_target

        return risks(find_target(environment.specs, generation), graph)

    def compile(self, graph: "Graph", generation: str, environment: Environment, **options: Any) -> CompiledModel:
        from anefw.graph import with_state
        from anefw_compile.compiler import compile_and_place
        from anefw_compile.cutting import cut
        from anefw_compile.passes import Options, lowered_with, passes
        from anefw_compile.target import find_target

        target = find_target(environment.specs, generation)
        graph, host = cut(graph)
        if host.is_needed and (samples := options.get("samples")) is not None:
            options["samples"] = host.prepare(with_state(host, samples)[0])
        last, chosen = lowered_with(target, graph, Options(**options))

        def stages() -> "Iterator[Stage]":
            stage = graph
            for step in passes(target, chosen):
                stage = step.run(stage)
                yield Stage(step.name, stage, step.changes)

        program, placements = compile_and_place(target, last)
        return CompiledModel(
            source=graph, host=host, lowered=last, program=program, placements=placements, stages=stages
        )
