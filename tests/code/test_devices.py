"""Which paths are taken for one device."""

from dataclasses import replace

import pytest

from anefw import MmioAccess, Section
from anefw_symbolic.registers.merge import ABSOLUTE, merge

PRELUDE = """
#define APART __attribute__((noinline))
#define REGISTER(base, offset) (*(volatile unsigned *)((base) + (offset)))
#define USE(base, n) (REGISTER(base, 0x1000) = n, REGISTER(base, 0x1004) = 1, REGISTER(base, 0x1000 + 8 * n) = 2)
"""
TWO_CLASSES = """
struct object { const void *methods; char *registers; } timer, mailbox;
APART void timer_start(struct object *self) { USE(self->registers, 1); }
APART void timer_stop(struct object *self) { USE(self->registers, 2); }
APART void mailbox_send(struct object *self) { USE(self->registers, 3); }
APART void mailbox_receive(struct object *self) { USE(self->registers, 4); }
void (*const timer_methods[])(struct object *) = {timer_start, timer_stop};
APART void make_timer(struct object *self, char *base) { self->methods = timer_methods; self->registers = base; }
APART void make_mailbox(struct object *self, char *base) { self->registers = base + 0x4000; }
void boot(void) {
    make_timer(&timer, (char *)0x230000000);
    make_mailbox(&mailbox, (char *)0x240000000);
    mailbox_send(&mailbox);
    mailbox_receive(&mailbox);
}
"""
TWO_MAPPINGS = """
char *ioremap(long);
struct device { long id; char *main, *other, *block; };
struct client { struct device *device; };
void probe(struct device *device) {
    char *main = device->main = ioremap(1), *other = device->other = ioremap(2);
    device->block = main + 0x8000;
    USE(main, 1);
    USE(other, 2);
}
void callback(long unused, struct client *client) { char *main = client->device->main; USE(main, 3); }
void on_other(struct device *device) { char *other = device->other; USE(other, 4); }
void on_block(struct device *device) { char *block = device->block; USE(block, 5); }
"""


def used(start, *numbers):
    return {start + 0x1000, start + 0x1004, *(start + 0x1000 + 8 * n for n in numbers)}


@pytest.fixture(params=["-O0", "-O2"])
def maps(request, compiled, analyzed):
    def of(source):
        findings = analyzed(compiled(PRELUDE + source, request.param))
        merged = merge(finding for finding in findings if isinstance(finding, MmioAccess))
        return {device: {register.offset for register in registers} for device, registers in merged.items()}

    return of


def test_constructors_tell_two_devices_at_one_offset_apart(maps):
    assert maps(TWO_CLASSES) == {ABSOLUTE: used(0x230000000, 1, 2) | used(0x240004000, 3, 4)}


def test_each_mapping_is_one_device_however_it_is_reached(maps):
    assert sorted(maps(TWO_MAPPINGS).values(), key=len) == [used(0, 2, 4), used(0, 1, 3) | used(0x8000, 5)]


@pytest.mark.parametrize(("table", "devices"), [(0x1000190, set()), (0x1001190, {"0x1000000"})])
def test_a_table_that_is_indexed_from_one_is_no_device_at_the_start_of_a_section(compiled, analyzed, table, devices):
    image = compiled("int pick(long id) { return ((volatile int *)0x1000190)[id - 1]; }", "-O2")
    rodata = Section(name=".rodata", address=table, size=64, data=bytes(64))
    assert {access.base for access in analyzed(replace(image, sections=(*image.sections, rodata)))} == devices


def test_the_links_of_a_list_are_no_registers_of_a_neighbour(compiled, analyzed):
    source = """
    struct thread { long id; char *base; };
    struct link { struct link *next, *previous; };
    void reset(struct thread *thread) {
        char *base = thread->base;
        REGISTER(base, 0) = 1, REGISTER(base, 0) = 0, REGISTER(base, 4) = 2;
        while (REGISTER(base, 8) & 1);
    }
    void unlink(struct link *link) { link->previous->next = link->next; }
    """
    findings = analyzed(compiled(PRELUDE + source, "-O2"))
    assert [finding.width for finding in findings if isinstance(finding, MmioAccess)] == [4] * 4


@pytest.mark.parametrize(("section", "devices"), [(".info", {"0x34270000"}), (".modinfo", set())])
def test_a_constant_is_no_device_in_a_kernel_module(compiled, analyzed, section, devices):
    source = f"""
    __attribute__((section("{section}"))) const char license[] = "license=GPL";
    void encode(void) {{ USE((char *)0x3426f000, 1); }}
    """
    findings = analyzed(compiled(PRELUDE + source, "-O2"))
    assert {finding.base for finding in findings if isinstance(finding, MmioAccess)} == devices
