"""Hooks that run too often to be Python: a few lines of LLVM's language each, compiled at first use.

Unicorn's Python binding takes only Python hooks, so these go through its private handle and its C library.
Where a release has moved either, callers use the public interface, which gives the same results more slowly.
"""

import ctypes
from functools import cache
from operator import attrgetter
from typing import Any

import llvmlite.binding as llvm  # type: ignore[import-untyped]
import unicorn as binding
from unicorn import UC_HOOK_TLB_FILL, UC_PROT_ALL, UC_TLB_VIRTUAL, Uc, UcError

_IDENTITY = f"""
define zeroext i1 @hook(ptr %uc, i64 %page, i32 %access, ptr %entry, ptr %translation) {{
  %is_on = load i8, ptr %translation
  %is_off = icmp eq i8 %is_on, 0
  store i64 %page, ptr %entry
  %rights.at = getelementptr i64, ptr %entry, i32 1
  store i32 {UC_PROT_ALL}, ptr %rights.at
  ret i1 %is_off
}}
"""


def add_hook(unicorn: Uc, kind: int, source: str, state: ctypes.Structure | None = None) -> bool:
    """Tell whether it could be added. `source` defines `@hook`. The caller keeps `state`, its last argument, alive."""
    try:
        library, engine = attrgetter("unicorn_py3.unicorn.uclib")(binding), unicorn._uch
    except AttributeError:
        return False
    llvm.add_symbol("uc_emu_stop", ctypes.cast(library.uc_emu_stop, ctypes.c_void_p).value)
    hook = ctypes.c_void_p(_compiled(source).get_function_address("hook"))
    handle, last = ctypes.byref(ctypes.c_size_t()), None if state is None else ctypes.byref(state)
    if status := library.uc_hook_add(engine, handle, kind, hook, last, ctypes.c_uint64(1), ctypes.c_uint64(0)):
        raise UcError(status)
    return True


class Translation(ctypes.Structure):
    """While it is off, addresses map to themselves. Once it is on, the next hook is asked."""

    _fields_ = (("is_on", ctypes.c_bool),)

    def attach(self, unicorn: Uc) -> None:
        """Left alone, Unicorn would look a page up anew whenever loads and stores alternate."""
        unicorn.ctl_set_tlb_mode(UC_TLB_VIRTUAL)
        add_hook(unicorn, UC_HOOK_TLB_FILL, _IDENTITY, self)


@cache
def _compiled(source: str) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), target)
    engine.finalize_object()
    return engine
