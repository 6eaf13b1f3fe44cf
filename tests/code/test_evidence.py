"""What is taken for a device, what is only a candidate, and what is neither. The C source gives the answers."""

import subprocess
import sys
from dataclasses import replace

import pytest

import anefw
from anefw import AnalysisGap, MmioAccess, MmioCall
from anefw.code import NoReturn
from anefw_symbolic.mmio import surveyor
from anefw_symbolic.mmio.findings import MmioCandidate
from anefw_symbolic.registers.merge import ABSOLUTE, merge
from helpers import functions_in, rows

PRELUDE = """
#define APART __attribute__((noinline))
#define REGISTER(base, offset) (*(volatile unsigned *)((char *)(base) + (offset)))
typedef unsigned long u64;
"""
MAPPED_BY_A_FUNCTION = """
void *grab(u64 size);
char *translate(u64 physical);
char *timer;
void probe(void) { timer = translate(0xff850000); }
void start(void) { REGISTER(timer, 0x10) = 1; }
unsigned lock(void) { return REGISTER(translate(0xff330000), 0x40); }
int in_ram(void) { int **list = (int **)translate(0x32000000); return *list[1] + REGISTER(list, 0); }
void small(void) { REGISTER(grab(24), 4) = 1; }
void large(void) { REGISTER(grab(0x4000000), 4) = 1; }
"""
METHODS_THAT_NOTHING_CALLS = """
struct chip { const struct operations *operations; };
struct operations { void (*put)(struct chip *, int); int (*get)(struct chip *); };
struct uart { u64 base, padding; struct chip chip; } uart;
struct chip *console;
#define BASE(chip) ((u64 *)(chip))[-2]
APART static void put(struct chip *chip, int letter) { REGISTER(BASE(chip), 0) = letter; }
APART static int get(struct chip *chip) { return REGISTER(BASE(chip), 4); }
static const struct operations operations = {put, get};
void init(void) { uart.base = 0xf7113000; uart.chip.operations = &operations; console = &uart.chip; }
void print(int letter) { console->operations->put(console, letter); }
"""
BLOCKS_THAT_MOVE_BY_CHIP = """
char *ioremap(long);
struct core { long version; char *base, *cpu, *wrapper; };
#define WRITE(base, offset) ({ __asm__ volatile("dmb oshst" ::: "memory"); REGISTER(base, offset) = 1; })
void probe(struct core *core) {
    char *base = core->base = ioremap(1);
    core->cpu = base + (core->version == 6 ? 0xa0000 : 0xc0000);
    core->wrapper = base + (core->version == 6 ? 0xb0000 : 0xe0000);
    WRITE(core->wrapper, 0x10);
}
void interrupt(long number, struct core **holder) { WRITE((*holder)->cpu, 0x1c); }
void halt(struct core *core) { WRITE(core->cpu, 0x48); WRITE(core->wrapper, 0x2008); }
"""
SHAPE_ALONE = """
struct engine { long id; char *block, *counters; };
void set_up(struct engine *engine, unsigned n) {
    char *block = engine->block, *counters = engine->counters;
    REGISTER(block, 0) = n, REGISTER(block, 4) = 2, REGISTER(block, 8) = 3, REGISTER(block, 0x20) = n;
    REGISTER(counters, 0) = n, REGISTER(counters, 4) = REGISTER(counters, 12);
}
"""
NO_DEVICES = {
    "an error code in place of a pointer": """
        long pool[8];
        APART u64 find(unsigned n) { return n < 8 ? (u64)&pool[n] : 0xe00002c2; }
        APART void clear(char *p, u64 n) { while (n--) *(volatile char *)p++ = 0; }
        long use(int n) { u64 r = find(n); if (r == 0xe00002c2) return -1; clear((char *)r, n); return *(long *)r; }
    """,
    "a sentinel that is tested for": """
        APART int *find(int *items, int n) { return n < 8 ? items + n : (int *)0x5eed0000; }
        int use(int *items, int n) { int *item = find(items, n); return item == (int *)0x5eed0000 ? 0 : *item; }
    """,
    "a difference of pointers": """
        char from[64], to[64];
        APART char at(char *base, long distance) { return *(volatile char *)(base + distance); }
        char twin(char *p) { return at(to, p - from); }
    """,
    "variable arguments": """
        int sum(int n, ...) {
            __builtin_va_list list;
            __builtin_va_start(list, n);
            for (int total = 0;; total += __builtin_va_arg(list, int))
                if (!n--) return total;
        }
    """,
    "a hash's state": """
        #define ROUND(a, b, c, d) s[a] += s[b] ^ s[c]; s[d] ^= s[a] << 7 | s[a] >> 25;
        void mix(unsigned *s) { ROUND(0, 5, 9, 7) ROUND(3, 7, 12, 14) ROUND(1, 2, 4, 6) s[15] = 1; }
    """,
    "a load address that parsers read": """
        char *load_address = (char *)0x80080000;
        void *memcpy(void *, const void *, u64);
        APART unsigned size_of(unsigned *header) { header[3] = 0; return header[1]; }
        APART int name_length(char *text) { int n = 0; while (text[n]) n++; return n; }
        void load(void *from, u64 size) { memcpy(load_address, from, size); }
        int boot(void) { return size_of((unsigned *)load_address) + name_length(load_address); }
    """,
    "a heap at a constant address": """
        struct heap { long id; char *next; } heap;
        void start(void) { heap.next = (char *)0x600000; }
        char *take(unsigned n) { char *block = heap.next; heap.next += n; REGISTER(block, 4) = n; return block; }
    """,
    "an object on the stack with a spin lock": """
        APART void count(unsigned *self) { while (REGISTER(self, 0)) {} REGISTER(self, 0) = 1; REGISTER(self, 4)++; }
        void use(void) { unsigned object[4] = {0}; count(object); }
        void use_another(unsigned *object) { count(object); }
    """,
    "an index that starts at -1": """
        struct extent { unsigned first, low, high; };
        unsigned find(struct extent *list, int count, unsigned block) {
            int index = -1;
            do index++; while (index < count && block >= list[index].first);
            return list[index - 1].low;
        }
    """,
    "an errno that is the only value in sight": """
        struct job { long id; char *buffer; } job;
        void refuse(void) { job.buffer = (char *)(u64)(unsigned)-12; }
        void fill(void) { REGISTER(job.buffer, 4) = 1; }
    """,
    "a message on the stack, written after a barrier": """
        void send(unsigned *);
        APART static void reply(unsigned *out) { __asm__ volatile("dmb st" ::: "memory"); out[1] = 4; }
        void serve(void) { unsigned out[2]; reply(out); send(out); }
    """,
}
KEXT = """
struct IOMemoryMap { %(virtual)s unsigned long getVirtualAddress(); };
struct IOService { %(virtual)s IOMemoryMap *mapDeviceMemoryWithIndex(unsigned, unsigned); };
extern "C" unsigned ml_io_read32(unsigned long);
extern "C" void ml_io_write32(unsigned long, unsigned);
struct Engine { void *methods; unsigned long mapped, other; void start(IOService *); unsigned status(); void stop(); };
void Engine::start(IOService *provider) { mapped = provider->mapDeviceMemoryWithIndex(0, 0)->getVirtualAddress(); }
unsigned Engine::status() { return *(volatile unsigned *)(mapped + 0x48); }
void Engine::stop() { ml_io_write32(other + 0x44, ml_io_read32(other + 0x44) | 0x10); }
"""
DEAD_ENDS = """
_Noreturn void give_up(const char *);
void note(const char *);
APART void halt(void) { for (;;) __asm__ volatile("wfi"); }
APART void fail(const char *why) { note(why); halt(); }
APART void warn(const char *why) { note(why); __asm__ volatile("brk #0x800"); }
APART int even(int n);
APART int odd(int n) { return n ? even(n - 1) + 1 : 0; }
APART int even(int n) { return n ? odd(n - 1) + 2 : 1; }
void refuse(void) { note("no"); give_up("no"); }
int check(int n) { if (n > 3) give_up("n"); if (n < 0) fail("sign"); warn("w"); return even(n); }
"""


def registers(findings):
    merged = merge(finding for finding in findings if isinstance(finding, MmioAccess))
    return {device: {register.offset for register in found} for device, found in merged.items()}


def zig(folder, *arguments):
    pytest.importorskip("ziglang")
    subprocess.run([sys.executable, "-m", "ziglang", *arguments], cwd=folder, check=True)


def test_a_function_that_is_given_a_physical_address_maps_a_device(compiled, analyzed):
    found = analyzed(compiled(PRELUDE + MAPPED_BY_A_FUNCTION, "-O2"))
    assert registers(found) == {ABSOLUTE: {0xFF850010, 0xFF330040}}
    assert {access.basis for access in found} == {"mapped"}


def test_flags_that_look_like_an_address_do_not_make_the_heap_a_device(compiled, analyzed):
    source = """
    char *pages(int order, u64 flags);
    void trace(int order) { REGISTER(pages(order, 0x2c000000), 0) = 1; }
    void object(int order) { char *new = pages(order, 0); REGISTER(new, 4) = 1; REGISTER(new, 8) = 2; }
    """
    assert "object" not in {access.function for access in analyzed(compiled(PRELUDE + source, "-O2"))}


def test_an_aligned_buffer_on_the_stack_is_no_device(compiled, analyzed):
    source = """
    void fill(char *);
    unsigned check(void) {
        char room[0x4000 + 63];
        char *buffer = (char *)(((u64)room + 63) & ~63ul);
        fill(buffer);
        REGISTER(buffer, 0) = 1;
        return REGISTER(buffer, 4);
    }
    """
    assert analyzed(compiled(PRELUDE + source, "-O2")) == []


def test_what_many_functions_parse_and_none_writes_is_ram(compiled, analyzed):
    words = " + ".join(f"REGISTER(tree, {4 * n})" for n in range(10))
    readers = "".join(
        f"APART int find{n}(char *tree) {{ int i = {n}; while (tree[i]) i++; return i + {words}; }}" for n in range(4)
    )
    calls = " + ".join(f"find{n}((char *)0x40000000)" for n in range(4))
    assert analyzed(compiled(f"{PRELUDE}{readers} int boot(void) {{ return {calls}; }}", "-O2")) == []


def test_a_method_that_nothing_calls_has_the_device_of_its_siblings(compiled, analyzed):
    found = analyzed(compiled(PRELUDE + METHODS_THAT_NOTHING_CALLS, "-O2"))
    assert registers(found) == {ABSOLUTE: {0xF7113000, 0xF7113004}}


def test_a_block_whose_offset_depends_on_the_chip_is_one_device(compiled, analyzed):
    found = registers(analyzed(compiled(PRELUDE + BLOCKS_THAT_MOVE_BY_CHIP, "-O0")))
    assert sorted(map(sorted, found.values())) == [[0x10, 0x2008], [0x1C, 0x48]]


@pytest.mark.parametrize("virtual", ["", "virtual"])
def test_a_kext_maps_its_registers_and_uses_imported_accessors(tmp_path, analyzed, virtual):
    (tmp_path / "kext.cpp").write_text(KEXT % {"virtual": virtual})
    zig(tmp_path, "clang", "-target", "arm64e-apple-macos13", "-fptrauth-calls", "-O2", "-c", "kext.cpp")
    found = [row for row in analyzed(tmp_path / "kext.o") if isinstance(row, MmioAccess)]
    assert {(row.base, row.offset, row.direction, row.bits_set, type(row)) for row in found} == {
        ("arg0->0x8", 0x48, "read", None, MmioAccess),
        ("arg0->0x10", 0x44, "read", None, MmioCall),
        ("arg0->0x10", 0x44, "write", 0x10, MmioCall),
    }


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("kind", NO_DEVICES)
def test_what_is_no_device(compiled, analyzed, kind, level):
    assert analyzed(compiled(PRELUDE + NO_DEVICES[kind], level)) == []


def test_shape_alone_gives_ranked_candidates_and_no_registers(compiled, tmp_path):
    compiled(PRELUDE + SHAPE_ALONE, "-O2")
    db = tmp_path / "k.db"
    assert not anefw.analyze(tmp_path / "code.o", db=db, only=["registers"]).errors
    assert rows(db, "SELECT count(*) FROM mmio_accesses UNION ALL SELECT count(*) FROM mmio_registers") == [(0,), (0,)]
    assert rows(db, "SELECT rank, device, offsets, reasons LIKE '%32-bit%' FROM mmio_candidates ORDER BY rank") == [
        (1, "arg0->0x8", '["0x0","0x4","0x8","0x20"]', 1),
        (2, "arg0->0x10", '["0x0","0x4","0xc"]', 1),
    ]


def test_a_constant_address_in_a_process_is_a_candidate(compiled, analyzed):
    image = compiled(PRELUDE + "void poke(void) { REGISTER(0x3f200000, 4) = 1; }", "-O2")
    assert registers(analyzed(image)) == {ABSOLUTE: {0x3F200004}}
    hosted = replace(image, is_hosted=True)
    assert analyzed(hosted) == []
    assert [candidate.device for candidate in analyzed(hosted, MmioCandidate)] == ["0x3f200000"]


def test_a_large_program_is_surveyed_only_near_its_mappings(compiled, analyzed, monkeypatch):
    monkeypatch.setattr("anefw_symbolic.mmio.scope._LARGEST_WHOLE_PROGRAM", 0x4000)
    source = """
    void *mmap(void *, u64, int, int, int, u64);
    struct engine { char *registers; };
    APART void open_engine(struct engine *e, int file) { e->registers = mmap(0, 4096, 3, 1, file, 0); }
    APART void start(struct engine *e) { for (int i = 0; i < 3; i++) REGISTER(e->registers, 4 * i) = i; }
    APART void filler(void) { __asm__ volatile(".rept 8000; add x9, x9, #1; .endr"); }
    APART void poke(void) { REGISTER(0x3f200000, 4) = 1; }
    """
    firmware = compiled(PRELUDE + source, "-O2")
    program = replace(firmware, is_hosted=True)
    assert [one.functions for one in analyzed(program, MmioCandidate)] == [("start",)]
    assert [gap.function for gap in analyzed(program, AnalysisGap) if gap.cause == "passed over"] == ["poke"]
    assert {one.functions for one in analyzed(program, MmioCandidate, whole_programs=True)} == {("start",), ("poke",)}
    assert "poke" in {access.function for access in analyzed(firmware)}


@pytest.mark.parametrize(
    ("body", "libraries", "is_hosted"),
    [
        ("nop", ["library.so"], True),
        ("svc #0", [], True),
        ("svc #0; eret", [], False),
        ("nop", [], False),
    ],
)
def test_which_files_run_in_a_process(tmp_path, body, libraries, is_hosted):
    (tmp_path / "code.s").write_text(f".globl _start\n_start: {body}\n")
    zig(tmp_path, "clang", "-target", "aarch64-linux-gnu", "-c", "code.s")
    zig(tmp_path, "ld.lld", "--shared", "code.o", "-o", "library.so")
    zig(tmp_path, "ld.lld", "code.o", *libraries, "-o", "program")
    assert anefw.load(tmp_path / "program").is_hosted == is_hosted


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Oz"])
def test_which_functions_never_return(compiled, level):
    image = compiled(PRELUDE + DEAD_ENDS, level)
    names = {symbol.address: symbol.name for symbol in image.symbols} | dict(image.imports)
    found = {names[function.address] for function in functions_in(image)[NoReturn]}
    assert found == {"halt", "fail", "refuse", "give_up"}


def test_a_failure_in_one_function_is_a_gap_there(toys, analyzed, monkeypatch):
    survey = surveyor.survey

    def failing(image, function, *others):
        if function.name == "toy_enable":
            raise RecursionError("too deep")
        return survey(image, function, *others)

    monkeypatch.setattr(surveyor, "survey", failing)
    functions = {access.function for access in analyzed(toys / "toy_engine.ko")}
    assert "toy_set_mode" in functions and "toy_enable" not in functions
    failures = [gap for gap in analyzed(toys / "toy_engine.ko", AnalysisGap) if gap.cause == "failed"]
    assert [(gap.function, "too deep" in gap.detail) for gap in failures] == [("toy_enable", True)]


@pytest.mark.parametrize(
    ("file", "offsets"),
    [
        ("assert_falls_through/in.elf", []),
        ("error_code_as_device/in.elf", []),
        ("state_array_as_device/in.o", []),
        ("import_as_offset/in.o", [0x20, 0x34, 0x200]),
        ("kext_helper_mmio/in.o", [0x44, 0x48, 0x1000]),
    ],
)
def test_a_case_from_the_trials(shared, analyzed, file, offsets):
    found = registers(analyzed(shared / "trials" / "cases" / file))
    assert sorted(offset for device in found.values() for offset in device) == offsets


def test_a_driver_that_only_calls_accessors_has_a_register_map(shared, tmp_path):
    db = tmp_path / "k.db"
    anefw.analyze(shared / "trials/cases/kext_helper_mmio/in.o", db=db)
    assert [row["offset"] for row in anefw.query("register-map", db=db)] == [0x44, 0x48, 0x1000]


def test_the_stubs_of_a_shared_library_lead_to_its_imports(tmp_path):
    (tmp_path / "code.c").write_text(PRELUDE + DEAD_ENDS)
    zig(tmp_path, "clang", "-target", "aarch64-linux-gnu", "-O2", "-fPIC", "-mbranch-protection=bti", "-c", "code.c")
    zig(tmp_path, "ld.lld", "--shared", "code.o", "-o", "library.so")
    image = anefw.load(tmp_path / "library.so")
    found = functions_in(image)
    names = {function.address: function.name for function in found[anefw.Function] if function.section == ".plt"}
    assert {"give_up", "note"} <= set(names.values())
    dead_ends = {names.get(function.address) for function in found[NoReturn]}
    assert "give_up" in dead_ends and "note" not in dead_ends
