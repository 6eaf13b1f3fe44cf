"""The views that unpack what decoding stores, and the usual questions about programs."""

from anefw import Query
from anefw_decode.findings import OPERANDS, SPACES

_JOINED = "r.generation, r.sha256, r.image, t.task"
_TASKS_WITH_LAYOUTS = "runs r JOIN _tasks t USING (run) JOIN _layouts l USING (run, layout)"
_POSITION = "json_extract(l.last_writes, '$.' || f.address)"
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
    WHEN type = 'signed' THEN CAST((value - (value >> width - 1 << width)) * scale + bias AS TEXT)
    WHEN bias THEN CAST(value * scale + bias AS TEXT)
    WHEN scale > 1 THEN (value * scale) || ' bytes'
    ELSE (SELECT meaning FROM spec_enums e
        WHERE (e.generation, e.register, e.field, e.value) = (v.generation, v.register, v.field, v.value)) END"""

_FIELD_COMMENTS = """-- field: The field's name.
        -- role: What the field means, in words that hold for every generation, such as `input.width`.
        -- value: The field's own bits."""

VIEWS = {
    "tasks": f"""
        -- A task of a program.
        -- offset: Its distance in bytes from the first task.
        -- size: In bytes.
        -- writes: How many register writes it has.
        -- header: The header's words, as a JSON list.
        SELECT {_JOINED}, t.offset, t.size, json_array_length(l.addresses) AS writes, t.header
        FROM {_TASKS_WITH_LAYOUTS}""",
    "register_writes": f"""
        -- A register write of a task.
        -- seq: Its position among the task's writes, in the order of the stream.
        -- address: The register's address in bytes.
        -- value: The word that is written.
        -- register: The register's name, if the spec has one.
        -- slot: The slot whose address is added, if the write is relocated.
        SELECT {_JOINED}, w.key AS seq, w.value AS address, json_extract(t.words, '$[' || w.key || ']') AS value,
            s.register, json_extract(l.slots, '$.' || w.key) AS slot
        FROM {_TASKS_WITH_LAYOUTS}, json_each(l.addresses) w
        LEFT JOIN spec_registers s ON s.generation = r.generation AND s.address = w.value""",
    "field_values": f"""
        -- A field of the spec, as one task sees it.
        -- register: The register's name.
        {_FIELD_COMMENTS}
        -- meaning: What they stand for: an enum's name, a number, or a size in bytes.
        -- written: Whether the task writes it. If not, `value` is the reset value, or an earlier task's where
        --   registers persist, or NULL if it is unknown.
        -- address: The register's address in bytes.
        -- lsb: The field's lowest bit.
        -- width: How many bits it has.
        SELECT generation, sha256, image, task, register, field, role, value, {_MEANING} AS meaning, written,
            evidence, address, lsb, width
        FROM (
            SELECT {_JOINED}, f.register, f.field, f.role, f.address, f.lsb, f.width, f.type, f.scale, f.bias,
                coalesce({_POSITION} < json_array_length(l.addresses), 0) AS written,
                coalesce(json_extract(t.words, '$[' || {_POSITION} || ']') >> f.lsb & (1 << f.width) - 1, f.reset)
                    AS value,
                iif(f.reset_evidence = 'inferred' AND {_POSITION} IS NULL, 'inferred', f.evidence) AS evidence
            FROM {_TASKS_WITH_LAYOUTS} JOIN spec_fields f ON f.generation = r.generation
        ) v""",
    "header_values": f"""
        -- A field of one task's header.
        -- register: The name of the header's word.
        {_FIELD_COMMENTS}
        SELECT {_JOINED}, f.register, f.field, f.role,
            json_extract(t.header, '$[' || f.word || ']') >> f.lsb & (1 << f.width) - 1 AS value, f.evidence
        FROM runs r JOIN _tasks t USING (run) JOIN spec_header_fields f ON f.generation = r.generation
        WHERE f.word < json_array_length(t.header)""",
    "operands": f"""
        -- A piece of memory that a task reaches.
        -- operand: `source1`, `source2`, `result`, `weights` or `table`.
        -- direction: `read` or `write`.
        -- space: A `slot` of main memory, on-chip `l2`, or the `chain` through which a task streams into the next.
        -- slot: The slot's number, if it is in one.
        -- offset: Bytes from the start of that space.
        -- size: The bytes from its first to its last.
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

_REAL = "image NOT IN (SELECT image FROM images WHERE synthetic) AND generation = coalesce(:generation, generation)"

_NAMED = """(SELECT image, min(last_path) AS path FROM images
    WHERE :file IS NULL OR instr(last_path, :file) GROUP BY image)"""

QUERIES = (
    Query(
        "unnamed-bits",
        "Which bits vary in real programs, and have no name?",
        f"""WITH RECURSIVE bits(bit) AS (SELECT 0 UNION ALL SELECT bit + 1 FROM bits WHERE bit < 31),
        totals AS (SELECT generation, count(*) AS programs FROM programs WHERE {_REAL} GROUP BY generation),
        masks AS (
            SELECT generation, address, register, ever_set, always_set, count(*) AS alike, 0 AS in_header
            FROM unnamed_bits WHERE {_REAL} GROUP BY generation, address, ever_set, always_set
            UNION ALL SELECT generation, address, coalesce(register, 'header'), ever_set, always_set, count(*), 1
            FROM unnamed_header_bits WHERE {_REAL} GROUP BY generation, address, ever_set, always_set)
        SELECT generation, address, register, bit, sum(alike) AS set_in,
            sum(alike * (always_set >> bit & 1)) AS always_set_in, programs
        FROM masks JOIN bits ON ever_set >> bit & 1 JOIN totals USING (generation)
        GROUP BY generation, in_header, address, bit HAVING always_set_in < programs
        ORDER BY generation, min(set_in, programs - always_set_in) DESC, address, bit""",
    ),
    Query(
        "coverage",
        "How many of the bits that real programs set have a name?",
        f"""SELECT generation, count(*) AS programs, sum(tasks) AS tasks, sum(set_bits) AS set_bits,
            round(100.0 * sum(named_set_bits) / sum(set_bits), 1) AS percent_named
        FROM programs WHERE {_REAL} GROUP BY generation""",
    ),
    Query(
        "operations",
        "How many tasks do each kind of work?",
        """SELECT generation, kind, function, activation, count(*) AS tasks FROM operations
        GROUP BY generation, kind, function, activation""",
    ),
    Query(
        "field",
        "Which values does the field of one role, such as input.width, take in real programs?",
        f"""SELECT generation, role, value, meaning, written, count(*) AS tasks FROM field_values
        WHERE role = :role AND {_REAL} GROUP BY generation, value, written ORDER BY generation, tasks DESC""",
    ),
    Query(
        "explain",
        "What does each task compute? :file is any part of a path",
        f"SELECT path, task, expression FROM {_NAMED} CROSS JOIN operations USING (image) ORDER BY path, task",
    ),
    Query(
        "follows",
        "Which fields equal a parameter of the probes, such as c, for at least three of its values?",
        """WITH asked AS (
            SELECT DISTINCT generation, image, name, value FROM probe_parameters
            WHERE name = coalesce(:parameter, name) AND generation = coalesce(:generation, generation))
        SELECT p.generation, name AS parameter, register, field, role, count(DISTINCT p.value) AS "values",
            count(DISTINCT image) AS probes,
            (SELECT count(*) FROM asked WHERE (generation, name) = (p.generation, p.name)) AS of_probes
        FROM asked p CROSS JOIN field_values f USING (image) WHERE f.value = p.value
        GROUP BY p.generation, name, register, field HAVING "values" >= 3
        ORDER BY p.generation, name, probes DESC, register""",
    ),
    Query(
        "probe-diff",
        "How does a probe differ between two generations, by role? :file is any part of its path",
        """WITH pairs AS (
            SELECT DISTINCT probe, a.image AS own, b.image AS other FROM probes a JOIN probes b USING (probe)
            WHERE a.generation = :generation AND b.generation = :other_generation
            AND instr(a.path, coalesce(:file, ''))),
        sides AS (
            SELECT probe, task, role, coalesce(meaning, value) AS value, image = own AS is_own
            FROM pairs CROSS JOIN field_values ON image IN (own, other) WHERE role IS NOT NULL)
        SELECT probe, task, role, max(value) FILTER (WHERE is_own) AS value,
            max(value) FILTER (WHERE NOT is_own) AS other_value
        FROM sides GROUP BY probe, task, role HAVING count(DISTINCT value) > 1""",
    ),
)
