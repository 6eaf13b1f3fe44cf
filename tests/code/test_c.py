"""The C that is shown for a function, against the C that it was compiled from."""

import ctypes
import itertools
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import anefw
from anefw import Function
from anefw.code import Note, Notes
from anefw_symbolic.index.analyzer import UsesAnalyzer
from anefw_symbolic.listing.decompiled import decompiled
from anefw_symbolic.listing.source.structure import structured
from anefw_symbolic.listing.subject import Subject
from helpers import ROOT, cli, functions_in

ELF, MACH_O = "aarch64-none-elf", "arm64-apple-macos13"
CALLS = """
    struct ops { void (*done)(void *, int); };
    struct core { int error; int done; struct ops *ops; };
    void report(const char *, ...), wake(void *), nine(long, long, long, long, long, long, long, long, long);
    void scale(double, int), stop(void) __attribute__((noreturn));
    void on_ready(struct core *c, unsigned *m) {
        if (m[2]) report("bad status %u of %s", m[2], "core");
        c->error = m[2];
        wake(&c->done);
    }
    void finish(struct core *c, int *m) { c->error = m[3]; c->ops->done(c, m[4]); }
    void many(long a) { nine(a, 2, 3, 4, 5, 6, 7, 8, 9); wake(0); }
    void floats(int a) { scale(2.0, a + 1); wake(0); }
    static __attribute__((noinline)) void store(volatile int *to, int a, int b) { *to = a; *to = b; }
    void passes_on(volatile int *to, int a, int b) { store(to, a, b); wake(0); }
    void halts(int a) { if (a) stop(); wake(0); }
    void kept(struct core *c) { int before = c->error; wake(c); c->done = before; }
    unsigned long system(volatile unsigned *device, int *counter) {
        unsigned long value;
        device[1];
        __asm__ volatile("dmb oshst; mrs %0, cntvct_el0" : "=r"(value));
        return value + __atomic_fetch_add(counter, 7, __ATOMIC_SEQ_CST);
    }
"""
TYPES = "".join(
    f"typedef __{sign.upper()}INT{bits}_TYPE__ {sign}int{bits}_t;" for sign in ("", "u") for bits in (8, 16, 32, 64)
)
ARITHMETIC = """
    uint64_t log_of(uint64_t);
    uint64_t signs(uint64_t a, uint64_t b) { return (int8_t)a * 3 + ((int32_t)b >> 3) + ((int16_t)a < (int32_t)b); }
    uint64_t fields(uint64_t a, uint64_t b) { return (a & ~0xff0ul) | (b & 0xff) << 4 | (uint32_t)a / 7; }
    uint64_t chained(uint64_t a, uint64_t b) { return (a > 5 && (int)b < -1) || a == b ? a - 9 : ~b; }
    uint64_t loop(uint64_t a, uint64_t b) {
        for (unsigned i = 0; i < (a & 15); i++) {
            if (i == b) continue;
            log_of(i);
            if (i + b == 9) break;
            uint64_t t = a; a = b + i; b = t;
        }
        return a ^ b << 1;
    }
    uint64_t cases(uint64_t a, uint64_t b) {
        switch ((unsigned)a) {
        case 100: log_of(1);
        case 101: log_of(b); return 2;
        case 102: log_of(b + 3); return 5;
        case 103: case 106: return b * 9;
        case 104: log_of(7); log_of(8); return b;
        case 105: return b ^ 77;
        }
        return 1;
    }
"""
VALUES = (0, 1, 3, 6, 9, 100, 101, 102, 103, 104, 105, 106, 0x80, 0x8000, 1 << 31, (1 << 32) - 2, (1 << 64) - 5)


def c_of(image, name):
    found = dict(functions_in(image))
    context = anefw.Context(environment=None, required=found)
    for finding in UsesAnalyzer().analyze(image, context):
        found.setdefault(type(finding), []).append(finding)
    function = next(one for one in found[Function] if one.name == name)
    return "\n".join(decompiled(Subject(image, function, found)))


def with_note(image, symbol, **said):
    addresses = {one.name: one.address for one in image.symbols} | {name: at for at, name in image.imports.items()}
    note = Note(kind="function", address=addresses[symbol], file="in.notes.yaml", line=7, **said)
    return replace(image, notes=Notes((*image.notes, note)))


@pytest.mark.parametrize("target", [ELF, MACH_O])
def test_each_call_has_its_name_and_its_arguments(compiled, target):
    image = compiled(CALLS, "-O2", target)
    text = c_of(image, "on_ready")
    assert len(re.findall(r'report\("bad status %u of %s", v\d, "core"\);', text)) == 1
    assert text.count("wake(&a0->field_4);") == 1
    assert re.search(r"\(\*\S+\)\(a0, a1->u32_10\);", c_of(image, "finish"))
    assert "nine(a0, 2, 3, 4, 5, 6, 7, 8, 9);" in c_of(image, "many")
    assert "scale(a0 + 1, 0x4000000000000000);" in c_of(image, "floats")
    assert "store(a0, a1, a2);" in c_of(image, "passes_on")
    assert sorted(re.findall(r"(?m)^ +(\w+)\(", c_of(image, "halts"))) == ["stop", "wake"]


def test_effects_keep_their_order_and_have_readable_names(compiled):
    image = compiled(CALLS, "-O2", ELF)
    assert re.search(r"v0 = a0->u32_0;\s+wake\(a0\);\s+a0->u32_4 = v0;", c_of(image, "kept"))
    steps = (
        r"\(void\)a0->u32_4;",
        r"__dmb_oshst\(\);",
        r"__mrs_cntvct_el0\(\)",
        r"__ldaxr\(a1\)",
        r"__stlxr\(v\d \+ 7, a1\)",
    )
    assert re.search(".*".join(steps), c_of(image, "system"), re.DOTALL)


@pytest.mark.parametrize("level", ["-O2", "-Oz"])
def test_the_c_computes_what_its_source_does(compiled, tmp_path, level):
    image = compiled(TYPES + ARITHMETIC, level)
    names = re.findall(r"uint64_t (\w+)\(uint64_t a", ARITHMETIC)
    shown = {name: c_of(image, name) for name in names}
    assert "case 0x65:" in shown["cases"]
    logger = "uint64_t logged; uint64_t log_of(uint64_t value) { return logged = logged * 31 + value + 1; }\n"
    renamed = "\n".join(text.replace(f" {name}(", f" shown_{name}(") for name, text in shown.items())
    (tmp_path / "both.c").write_text(f"{TYPES} typedef _Bool bool; enum {{ true = 1 }};\n{logger}{ARITHMETIC}{renamed}")
    zig = [sys.executable, "-m", "ziglang"]
    subprocess.run(
        [*zig, "cc", "-std=c11", "-O1", "-shared", "-nostdlib", "both.c", "-o", "both.so"], cwd=tmp_path, check=True
    )
    library = ctypes.CDLL(str(tmp_path / "both.so"))
    logged = ctypes.c_uint64.in_dll(library, "logged")

    def run(name, arguments):
        function, logged.value = library[name], 0
        function.restype = ctypes.c_uint64
        return function(*map(ctypes.c_uint64, arguments)), logged.value

    for name, arguments in itertools.product(names, itertools.product(VALUES, repeat=2)):
        assert run(f"shown_{name}", arguments) == run(name, arguments), (arguments, shown[name])


PASSING = """
    int printf(const char *, ...);
    unsigned long wide(int);
    struct span { long start, length; };
    void mixed(int a, long b) { printf("%d %f %ld", a, 2.0, b); }
    unsigned high_byte(void) { return (unsigned)wide(1) >> 24; }
    struct span grown(long start, long length) { return (struct span){start - 1, length + 2}; }
    long tenth(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { return j; }
"""


def test_floats_stand_where_the_format_asks_for_them(compiled):
    assert 'printf("%d %f %ld", a0, 0x4000000000000000, a1)' in c_of(compiled(PASSING, "-O2"), "mixed")


def test_a_result_is_cut_where_its_high_bits_would_matter(compiled):
    assert "(uint32_t)wide(1) >> 24" in c_of(compiled(PASSING, "-O2"), "high_byte")


def test_the_second_half_of_a_result_is_shown(compiled):
    assert re.search(r"__set_result\(1, a1 \+ 2\);\s+return a0 - 1;", c_of(compiled(PASSING, "-O2"), "grown"))


def test_a_parameter_on_the_stack_does_not_take_the_name_of_an_unread_one(compiled):
    image = compiled(PASSING, "-O2")
    assert "return stack_8;" in c_of(image, "tenth")
    prototype = f"long tenth({', '.join(f'long {name}' for name in 'abcdefghij')})"
    assert "return j;" in c_of(with_note(image, "tenth", prototype=prototype), "tenth")


@pytest.mark.parametrize("target", [ELF, MACH_O])
def test_a_stack_that_the_c_cannot_show_is_remarked_on(compiled, target):
    source = """
        void fill(char *, int), log_all(const char *, __builtin_va_list);
        int sized(int n) { char buffer[n]; fill(buffer, n); return buffer[0]; }
        int large(void) { char buffer[70000]; fill(buffer, 1); return buffer[0]; }
        void log_one(const char *text, ...) { __builtin_va_list v; __builtin_va_start(v, text); log_all(text, v); }
    """
    image = compiled(source, "-O2", target)
    assert "by a variable size" in c_of(image, "sized")
    assert "by a variable size" not in c_of(image, "large")
    # Apple's convention has them all on the stack, where the C shows them.
    assert ("variable arguments" in c_of(image, "log_one")) == (target == ELF)


def test_the_users_names_and_prototypes_are_used(compiled):
    image = with_note(compiled(CALLS, "-O2"), "wake", name="complete", prototype="void complete(void *, int);")
    image = with_note(image, "on_ready", prototype="void on_ready(struct core *core, unsigned *words)")
    text = c_of(image, "on_ready")
    assert "void on_ready(struct core *core, unsigned int *words)" in text
    assert re.search(r"complete\(&core->field_4, \w+\);", text)


@pytest.mark.parametrize("prototype", ["int start(struct engine *e", "u32 start(void)", "int start"])
def test_a_prototype_that_is_no_c_is_reported_by_its_line(compiled, prototype):
    with pytest.raises(anefw.AnefwError, match=r"in\.notes\.yaml:7: the prototype"):
        c_of(with_note(compiled(CALLS, "-O2"), "wake", prototype=prototype), "on_ready")


@pytest.mark.parametrize(
    ("spoil", "mark"),
    [
        (lambda statement: [], "is missing"),
        (lambda statement: [statement] * 2, "is shown 2 times"),
        (lambda statement: [statement._replace(source=statement.source._replace(args=()))], "has 1 arguments"),
    ],
)
def test_a_call_that_differs_from_the_instructions_is_marked(compiled, monkeypatch, spoil, mark):
    def spoiled(entry):
        return [one for item in structured(entry) for one in (spoil(item) if "'call'" in repr(item) else [item])]

    monkeypatch.setattr("anefw_symbolic.listing.source.function.structured", spoiled)
    assert re.search(rf"// WRONG: the call to wake at 0x\w+ {mark}", c_of(compiled(CALLS, "-O2"), "kept"))


def test_a_tree_of_comparisons_is_a_switch_of_authenticated_calls():
    (_, _), (_, image) = anefw.load_all([ROOT / "corpus/firmware/toy1_ane_fw_O2.im4p"])
    text = c_of(image, "engine_dispatch")
    assert text.count("switch (") == 1
    assert set(re.findall(r"\(\*a0->u64_0->u64_\w+\)(\(.*\));", text)) == {"(a0, a1)"}


def test_a_real_driver_reads_as_its_source(shared):
    image = anefw.load(shared / "trials/code/venus-core.ko")
    assert c_of(image, "hfi_session_stop_done").count("complete(&a1->field_b10);") == 1
    # `dev_dbg` lies behind a branch that the kernel patches in.
    assert re.search(
        r'__dynamic_dev_dbg\(&\S+, a0->u64_158, "VenusLow : sys idle\\n"\);', c_of(image, "hfi_sys_idle_done")
    )


@pytest.mark.parametrize(
    ("case", "function", "call"),
    [
        ("import_calls_in_c/in_macho.o", "on_ready", r'report\("bad status %u", v0\);'),
        ("virtual_call_loses_args/in.o", "finish", r"\)\(a0, a1->u32_10\);"),
    ],
)
def test_the_verb_shows_calls_that_were_once_lost(shared, case, function, call):
    assert len(re.findall(call, cli("explain", shared / "trials/cases" / case, "--function", function).stdout)) == 1
