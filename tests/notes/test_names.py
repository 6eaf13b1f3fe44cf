"""The user's names show everywhere, and cost no analysis."""

import shutil

import anefw
from helpers import cli, rows

RUNS = "SELECT run, analyzer FROM runs WHERE image IS NOT NULL AND analyzer != '(notes)'"


def everything(db):
    """All rows of all views of findings, but for the notes themselves."""
    views = [name for (name,) in rows(db, "SELECT view FROM _finding_types WHERE view != 'notes'")]
    return {view: sorted(rows(db, f"SELECT * FROM {view}"), key=repr) for view in views}


def test_a_rename_reaches_every_view_repeats_no_run_and_can_be_taken_back(noted):
    firmware = noted("corpus/firmware/toy3_ane_fw_rings.im4p")
    firmware.analyze()
    found, runs = everything(firmware.db), firmware.rows(RUNS)
    functions = dict(firmware.rows("SELECT address, name FROM functions"))
    commands = firmware.rows("SELECT dispatcher, id, name FROM commands")
    ((dispatcher, call),) = [command[:2] for command in commands if command[2] == "CSNE_CMD_PROCEDURE_CALL"]
    ((priority,),) = firmware.rows(f"SELECT offset FROM command_fields WHERE id = {call} AND name = 'priority'")
    lines = ["functions:", *(f"  {address}: mine_{address:x}" for address in functions)]
    lines += ["dispatchers:", f"  mine_{dispatcher:x}:", "    commands:"]
    lines += [f"      {number}: MINE_{number}" for _, number, _ in commands if number != call]
    lines += [f"      {call}: {{name: MINE_{call}, fields: {{{priority}: urgency}}}}"]

    assert firmware.analyze("\n".join(lines)).warnings == []
    assert firmware.rows(RUNS) == runs
    old_names = {*functions.values(), *(name for *_, name in commands)}
    for view, renamed in everything(firmware.db).items():
        if view not in ("strings", "string_uses", "symbols", "function_names", "xrefs"):  # These quote the file.
            texts = {word for row in renamed for cell in row if isinstance(cell, str) for word in cell.split('"')}
            assert texts & old_names == set(), view
    assert ("urgency >= 1 && urgency <= 5",) in firmware.rows("SELECT condition FROM command_conditions")
    assert firmware.rows("SELECT DISTINCT named_by FROM functions UNION SELECT named_by FROM commands") == [("notes",)]
    assert "reply to MINE_17" in cli("emulate", firmware.path, "--db", firmware.db, "--send", "MINE_17").output

    firmware.notes.unlink()
    firmware.analyze()
    assert (
        everything(firmware.db).items()
        >= {view: found[view] for view in found if "mmio" not in view and view != "events"}.items()
    )
    assert firmware.rows("SELECT * FROM mmio_accesses WHERE function LIKE 'mine%'") == []


NAMES = """
    functions: {0x40003c: start}
    devices:
      arg0->0x0:
        name: clock
        registers:
          0: {name: CONTROL, fields: {0: RUN, 5:4: SOURCE}}
"""


def test_devices_registers_and_fields(clock):
    assert clock.analyze(NAMES).warnings == []
    registers = "SELECT device_name, offset, name, named_by, fields, functions FROM mmio_registers"
    assert clock.rows(f"{registers} WHERE device = 'arg0->0x0'") == [
        ("clock", 0, "CONTROL", "notes", '["5:4","0"]', '["start"]'),
        ("clock", 4, None, None, '["0"]', '["start"]'),
    ]
    assert clock.rows("SELECT msb, name, uses, evidence FROM mmio_fields WHERE named_by = 'notes' ORDER BY msb") == [
        (0, "RUN", '["set"]', "inferred"),
        (5, "SOURCE", "[]", "documented"),
    ]
    assert clock.rows("SELECT DISTINCT function, device_name FROM mmio_accesses WHERE register = 'CONTROL'") == [
        ("start", "clock")
    ]
    cli("report", "--db", clock.db, "-o", clock.path.parent / "manual")
    page = "".join(path.read_text() for path in (clock.path.parent / "manual").rglob("*clock*.html"))
    assert all(text in page for text in ("clock at arg0-&gt;0x0", "CONTROL", "SOURCE", "Your notes"))


def test_verbs_without_a_knowledge_base_read_them(clock):
    clock.write(NAMES)
    listing = cli("disasm", clock.path, "--function", "start").output
    assert "writes CONTROL of clock at arg0->0x0 + 0x0, 4 bytes, sets 0x1 [RUN]" in listing
    assert cli("disasm", clock.path, "--function", "sub_40003c").output.startswith("start:")
    for flags in ((), ("--no-symbolic",)):
        assert "(returned) at start+" in cli("emulate", clock.path, "--call", "start", *flags).output
    assert "CONTROL" in cli("emulate", clock.path, "--call", "start").output


def test_a_merge_gives_the_names_to_the_findings_of_another_input(clock, tmp_path):
    clock.analyze(only=["functions", "uses"])
    plain = shutil.move(clock.db, tmp_path / "plain.db")
    clock.analyze(NAMES, only=["functions"])
    anefw.merge([clock.db, plain], tmp_path / "merged.db")
    assert rows(tmp_path / "merged.db", "SELECT name FROM functions WHERE address = 0x40003c") == [("start",)]
    assert rows(tmp_path / "merged.db", "SELECT function FROM string_uses WHERE text LIKE 'no lock%'") == [("start",)]


def test_an_entry_about_nothing_is_reported_each_time(clock):
    clock.write("functions: {0x400040: a, 0x400000: b}\ndevices:\n  arg0->0x0: {registers: {4: c, 8: d}}\n  arg1: e")
    expected = [(2, "function 0x400040"), (4, "register 0x8 of arg0->0x0"), (5, "device arg1")]
    for _ in range(2):
        warnings = clock.analyze().warnings
        assert warnings == [f"{clock.notes}:{line}: no effect, since no {what} is found" for line, what in expected]
