"""The views that unpack what decoding stores, and the usual questions about programs."""

from anefw import Query
from anefw_decode.findings import OPERANDS, SPACES

_JOINED = "r.generation, r.sha256, r.image, t.task"
_OPERAND_NAMES = " ".join(f"WHEN {code} THEN '{name}'" for code, name in enumerate(OPERANDS))
_SPACE_NAMES = " ".join(f"WHEN {code} THEN '{name}'" for name, code in SPACES.items())


def _packed(position: int) -> str:
    return f"json_extract(t.operands, '$[' || (at + {position}) || ']')"


def _float(exponent_bits: int, fraction_bits: int) -> str:
    """SQL for the IEEE number in `value`. Not every SQLite has pow(), so powers of two come from shifts."""
    top, bias = (1 << exponent_bits) - 1, (1 << exponent_bits - 1) - 1
    exponent, fraction = f"(value >> {fraction_bits} & {top})", f"(value & {(1 << fraction_bits) - 1})"
    coarse = " ".join(
        f"WHEN {step} THEN {2.0 ** (32 * step - bias - fraction_bits)!r}" for step in range(top // 32 + 1)
    )
    return f"""CASE WHEN {exponent} = {top} AND {fraction} THEN 'nan'
        ELSE substr('-', 1, value >> {exponent_bits + fraction_bits}) || CASE WHEN {exponent} = {top} THEN 'inf'
        ELSE printf('%.{fraction_bits // 3 + 2}g', ({fraction} + (({exponent} > 0) << {fraction_bits})) * 1.0
            * (1 << max({exponent}, 1) % 32) * CASE {exponent} / 32 {coarse} END) END END"""


_MEANING = f"""CASE WHEN value IS NULL THEN NULL
    WHEN type = 'fp16' THEN {_float(5, 10)}
    WHEN type = 'fp32' THEN {_float(8, 23)}
    WHEN type = 'signed' THEN CAST((value - (value >> width - 1 << width)) * scale AS TEXT)
    WHEN scale > 1 THEN (value * scale) || ' bytes'
    ELSE (SELECT meaning FROM spec_enums e
        WHERE (e.generation, e.register, e.field, e.value) = (v.generation, v.register, v.field, v.value)) END"""

VIEWS = {
    "tasks": f"""
        SELECT {_JOINED}, t.offset, t.size, json_array_length(t.words) AS writes, t.header
        FROM _tasks t JOIN runs r USING (run)""",
    "register_writes": f"""
        SELECT {_JOINED}, w.seq, w.address, json_extract(t.words, '$[' || w.seq || ']') AS value, s.register, w.slot
        FROM runs r JOIN _tasks t USING (run)
        CROSS JOIN _layout_writes w ON w.run = t.run AND w.layout = t.layout
        LEFT JOIN spec_registers s ON s.generation = r.generation AND s.address = w.address""",
    "field_values": f"""
        SELECT generation, sha256, image, task, register, field, role, value, {_MEANING} AS meaning, written,
            evidence, address, lsb, width
        FROM (
            SELECT {_JOINED}, f.register, f.field, f.role, f.address, f.lsb, f.width, f.type, f.scale,
                w.seq IS NOT NULL AS written,
                CASE WHEN w.seq IS NULL THEN f.reset
                    ELSE json_extract(t.words, '$[' || w.seq || ']') >> f.lsb & (1 << f.width) - 1 END AS value,
                CASE WHEN w.seq IS NULL AND f.reset_evidence = 'inferred' THEN 'inferred'
                    ELSE f.evidence END AS evidence
            FROM runs r JOIN _tasks t USING (run) JOIN spec_fields f ON f.generation = r.generation
            LEFT JOIN _layout_writes w ON w.run = t.run AND w.layout = t.layout AND w.address = f.address AND w.is_last
        ) v""",
    "header_values": f"""
        SELECT {_JOINED}, f.register, f.field, f.role,
            json_extract(t.header, '$[' || f.word || ']') >> f.lsb & (1 << f.width) - 1 AS value, f.evidence
        FROM runs r JOIN _tasks t USING (run) JOIN spec_header_fields f ON f.generation = r.generation
        WHERE f.word < json_array_length(t.header)""",
    "operands": f"""
        WITH place(at) AS (VALUES {", ".join(f"({4 * position})" for position in range(len(OPERANDS)))})
        SELECT generation, sha256, image, task, operand, iif(operand = 'result', 'write', 'read') AS direction,
            CASE slot {_SPACE_NAMES} ELSE 'slot' END AS space, iif(slot < 0, NULL, slot) AS slot, offset, size,
            'inferred' AS evidence
        FROM (
            SELECT {_JOINED}, CASE {_packed(0)} {_OPERAND_NAMES} END AS operand,
                {_packed(1)} AS slot, {_packed(2)} AS offset, {_packed(3)} AS size
            FROM runs r JOIN _tasks t USING (run) JOIN place ON at < json_array_length(t.operands))""",
}

COLUMN_FORMATS = {"register_writes.value": "hex", "operands.offset": "hex"}

_REAL = "image IN (SELECT image FROM images WHERE NOT synthetic) AND generation = coalesce(:generation, generation)"

QUERIES = (
    Query(
        "unnamed-bits",
        "Bits that vary in real programs and have no name (takes `generation`)",
        f"""WITH RECURSIVE bits(bit) AS (SELECT 0 UNION ALL SELECT bit + 1 FROM bits WHERE bit < 31),
        seen AS (
            SELECT generation, address, register, bit, count(*) AS set_in, sum(always_set >> bit & 1) AS always_in
            FROM unnamed_bits JOIN bits ON ever_set >> bit & 1 WHERE {_REAL} GROUP BY generation, address, bit),
        writers AS (
            SELECT generation, address, count(DISTINCT run) AS written_in FROM runs JOIN _layout_writes USING (run)
            WHERE address IN (SELECT address FROM seen) AND {_REAL} GROUP BY generation, address)
        SELECT generation, address, register, bit, set_in AS programs_setting,
            written_in - always_in AS programs_clearing
        FROM seen JOIN writers USING (generation, address) WHERE always_in < written_in
        ORDER BY generation, min(set_in, written_in - always_in) DESC, address, bit""",
    ),
    Query(
        "coverage",
        "How many of the bits that real programs set have a name (takes `generation`)",
        f"""SELECT generation, count(*) AS programs, sum(tasks) AS tasks, sum(set_bits) AS set_bits,
            round(100.0 * sum(named_set_bits) / sum(set_bits), 1) AS percent_named
        FROM programs WHERE {_REAL} GROUP BY generation""",
    ),
    Query(
        "operations",
        "How many tasks do each kind of work",
        """SELECT generation, kind, function, activation, count(*) AS tasks FROM operations
        GROUP BY generation, kind, function, activation""",
    ),
    Query(
        "field",
        "The values that a field takes in real programs (takes `role`, and `generation`)",
        f"""SELECT generation, role, value, meaning, written, count(*) AS tasks FROM field_values
        WHERE role = :role AND {_REAL} GROUP BY generation, value, written ORDER BY generation, tasks DESC""",
    ),
    Query(
        "explain",
        "What each task computes (takes `path`: any part of one)",
        """SELECT path, task, expression FROM operations JOIN images USING (image)
        WHERE instr(path, coalesce(:path, '')) ORDER BY path, task""",
    ),
)
