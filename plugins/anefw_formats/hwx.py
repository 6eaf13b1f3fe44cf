"""Read .hwx, the Mach-O-like container that Apple's compiler writes."""

import re
from dataclasses import replace
from functools import partial

from anefw import AnefwError, Container, Lint, Loader, Member, ProgramImage, Source
from anefw.isa import decode
from anefw.spec import Spec, Specs
from anefw_formats import hwx_layout as layout
from anefw_formats.hwx_file import HwxFile, Section
from anefw_formats.listed_tensors import with_listed_tensors
from anefw_formats.m4_hwx import NO_CONSTANTS
from anefw_formats.task_streams import require_one_stream


class HwxLoader(Loader):
    format = "hwx"
    suffixes = (".hwx",)

    def probe(self, source: Source, specs: Specs) -> bool:
        return source.data[:4] == layout.MAGIC

    def load(self, source: Source, specs: Specs) -> ProgramImage | Container:
        file = HwxFile(source)
        text = file.text_section()
        assert text.offset is not None
        generation = specs.generation_of_subtype(file.subtype) or f"unknown-subtype-{file.subtype}"
        if file.has_runtime_graph():
            streams = _container_of_streams(source, file.streams(text))
            return replace(streams, generation=generation, generation_source="subtype")
        version = re.search(r"(?:zin_ane_compiler v|anefw )[\w.]+", file.banner)
        image = ProgramImage(
            source=source,
            format=self.format,
            generation=generation,
            generation_source="subtype",
            synthetic=file.banner.startswith(layout.OWN_BANNER),
            task_bytes=source.data[text.offset : text.offset + text.size],
            stream=None,
            compiler=version[0] if version else None,
        )
        spec = specs.get(generation)
        try:
            return with_listed_tensors(_with_contents(image, file, text, spec))
        except AnefwError as error:
            if spec:
                raise
            # Nothing says how this generation describes its programs.
            return replace(image, lints=(Lint(rule="descriptors", location="header", message=error.message),))


def _container_of_streams(source: Source, streams: dict[str, bytes]) -> Container:
    """The layout of the run-time graph is unknown, so nothing binds the slots and each stream is a raw one."""
    members = tuple(Member(f"{name}.td", partial(bytes, data), len(data)) for name, data in streams.items())
    unread = Lint(
        rule="runtime-graph",
        location=layout.RUNTIME_SEGMENT,
        message="it is not read, so each stream's tensors are inferred from its tasks, and its weights are not bound",
    )
    return Container(source=source, format=HwxLoader.format, members=members, lints=(unread,))


def _with_contents(image: ProgramImage, file: HwxFile, text: Section, spec: Spec | None) -> ProgramImage:
    tables, first_size, count = file.program()
    stream = (
        decode(image.task_bytes, spec, first_size=first_size, count=count, origin=text.offset or 0) if spec else None
    )
    if stream:
        require_one_stream(stream, text.offset or 0)
    slots = tables[0]
    if stream and len(tables) > 1 and stream.spec.grammar.task_size:
        used = {record.slot for shared in {task.layout for task in stream.tasks} for record in shared.records}
        named = set(file.addresses.values())
        slots = max(tables, key=lambda table: sum(slot in used for slot, at in enumerate(table) if at in named))
    lints = [
        Lint(rule="descriptors", location=f"slot {slot}", message=f"its address, {address:#x}, lies in no section")
        for slot, address in enumerate(slots)
        if address and not any(s.address <= address <= s.address + s.size for s in file.sections)
    ]
    tensors = tuple(file.tensor(command, slots) for command in file.tensor_commands)
    buffers = file.buffers(slots, text)
    if image.synthetic and spec and spec.datapath.linux_hwx_tensors:
        buffers = tuple(buffer for buffer in buffers if buffer != NO_CONSTANTS)
    return replace(image, stream=stream, tensors=tensors, buffers=buffers, lints=tuple(lints))
