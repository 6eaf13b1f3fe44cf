"""Classes and vtables, with and without symbols. The expected values are those of the C++ source."""

from dataclasses import replace
from pathlib import Path

import pytest

import anefw
from helpers import index_of

KEXT = Path(__file__).resolve().parents[2] / "corpus/kexts/toy_classes_kernelcache.im4p"

SINGLE = """
#define APART __attribute__((noinline))
void *operator new(unsigned long);
void note(int);
struct Base { long a; APART Base() { note(1); } virtual int run(); virtual int stop(); };
struct Middle : Base { long b[2]; APART Middle() { note(2); } int run() override; };
struct Leaf : Middle { long c[4]; APART Leaf() { note(3); } int stop() override; virtual int reset(); };
int Base::run() { return 1; }
int Base::stop() { return 2; }
int Middle::run() { return 3; }
int Leaf::stop() { return 4; }
int Leaf::reset() { return 5; }
Base *make(int kind) { return kind == 0 ? new Base : kind == 1 ? new Middle : new Leaf; }
Middle the_one;
APART int use(Base *object) { return object->stop(); }
int use_the_one() {
    Base *object = &the_one;
    __asm__("" : "+r"(object));  /* The compiler no longer knows its class. */
    return object->run() + 1;
}
"""

MULTIPLE = """
struct Root { long a; virtual int run(); };
struct Left : virtual Root { long b; virtual int left(); };
struct Right : virtual Root { long c; virtual int right(); };
struct Both : Left, Right { long d; Both(); int right() override; };
int Root::run() { return 1; }
int Left::left() { return 2; }
int Right::right() { return 3; }
int Both::right() { return 4; }
Both::Both() {}
void fail(Root *root) { throw root; }
"""

OPERATIONS = """
struct operations { int (*open)(void), (*unused)(void), (*close)(void); };
static int first(void) { return 1; }
static int second(void) { return 2; }
static const struct { long before[2]; struct operations operations; } table = {{0, 0}, {first, 0, second}};
void init(const struct operations **object) { *object = &table.operations; }
"""


@pytest.fixture
def linked(tmp_path):
    """Makes an image of the shared library that C++ source compiles to."""
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    def image(source, *options):
        (tmp_path / "code.cpp").write_text(source)
        zig("clang", "-target", "aarch64-linux-gnu", "-fPIC", *options, "-c", "code.cpp", folder=tmp_path)
        zig("ld.lld", "--shared", "code.o", "-o", "code.so", folder=tmp_path)
        return anefw.load(tmp_path / "code.so")

    return image


def address_of(image, name):
    return next(symbol.address for symbol in image.symbols if symbol.demangled == name)


@pytest.mark.parametrize("rtti", ["-frtti", "-fno-rtti"])
@pytest.mark.parametrize("level", ["-O0", "-O2", "-Oz"])
def test_parents_sizes_and_slots_without_symbols(linked, level, rtti):
    image = linked(SINGLE, level, rtti)
    index = index_of(replace(image, symbols=()))
    names = {address_of(image, f"vtable for {name}") + 16: name for name in ("Base", "Middle", "Leaf")}
    classes = {names[row.vtable]: (names.get(row.parent_vtable), row.size) for row in index["classes"]}
    assert classes == {"Base": (None, 16), "Middle": ("Base", 32), "Leaf": ("Middle", 64)}
    assert {row.found_by for row in index["classes"]} == {"rtti" if rtti == "-frtti" else "constructor"}
    slots = [entry.target for entry in index["_vtable_entries"] if names[entry.vtable] == "Leaf"]
    assert slots == [address_of(image, name) for name in ("Middle::run()", "Leaf::stop()", "Leaf::reset()")]
    virtual = [(call.slot, call.callee, call.resolved_by) for call in index["calls"] if call.kind == "virtual"]
    assert virtual == [(1, None, None), (0, address_of(image, "Middle::run()"), "global object")]


def test_multiple_and_virtual_inheritance_without_symbols(linked):
    image = linked(MULTIPLE, "-O1")
    index = index_of(replace(image, symbols=()))
    parents = {row.name: row.parents for row in index["classes"]}
    assert parents == {"Root": (), "Left": ("Root",), "Right": ("Root",), "Both": ("Left", "Right")}
    for entry in index["_vtable_entries"]:  # None lies in a construction vtable.
        symbol = next(one for one in image.symbols if one.demangled == f"vtable for {entry.class_name}")
        assert 0 < entry.vtable - symbol.address < symbol.size
    assert {entry.object_offset for entry in index["_vtable_entries"] if entry.class_name == "Both"} == {0, 16, 40}


def test_a_table_of_operations_in_c_is_no_class(compiled):
    assert index_of(replace(compiled(OPERATIONS, "-O2"), symbols=()))["classes"] == []


def test_the_corpus_kext_has_its_parents_and_names_its_calls_to_them(tmp_path):
    db = tmp_path / "kb.db"
    assert anefw.analyze(KEXT, db=db, only=["uses"]).errors == []

    def rows(sql):
        return [tuple(row.values()) for row in anefw.query(sql, db=db)]

    assert rows("SELECT name, parent, size, found_by FROM classes WHERE parent != 'OSMetaClass' ORDER BY name") == [
        ("ToyEngine", "IOService", 32, "metaclass"),
        ("ToyEngineH13", "ToyEngine", 96, "metaclass"),
        ("ToyUserClient", "IOUserClient", 40, "metaclass"),
    ]
    assert rows("SELECT slot, target_name FROM vtable_entries WHERE class = 'ToyEngineH13' AND slot > 0") == [
        (1, "OSObject::free()"),
        (2, "ToyEngine::start(IOService*)"),
        (3, "IOService::stop(IOService*)"),
        (4, "ToyEngineH13::power(bool)"),
    ]
    assert rows("SELECT callee_name FROM calls WHERE resolved_by = 'superclass' ORDER BY address") == [
        ("IOService::start(IOService*)",),
        ("IOService::stop(IOService*)",),
        ("IOUserClient::clientClose()",),
    ]


@pytest.mark.parametrize("level", ["O0", "Oz"])
def test_a_stripped_kext_has_its_classes(tmp_path, level):
    pytest.importorskip("ziglang")
    from corpus.firmware.samples import class_kext

    (tmp_path / "kernelcache").write_bytes(class_kext(level, stripped=True))
    *_, (_, kext) = anefw.load_all([tmp_path / "kernelcache"])
    index = index_of(kext)
    sizes = {row.name: row.size for row in index["classes"] if row.size and row.vtable}
    assert sizes == {"ToyEngine": 32, "ToyEngineH13": 96, "ToyUserClient": 40}
    assert next(row.parent for row in index["classes"] if row.name == "ToyEngineH13") == "ToyEngine"
    assert [entry.slot for entry in index["_vtable_entries"] if entry.class_name == "ToyEngine"] == [0, 1, 2, 3, 4]
