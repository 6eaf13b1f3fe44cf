"""Where symbolic, executed and traced accesses confirm or contradict each other."""

from anefw import Query

# Whether an offset is among those that a symbolic access `s` predicts. NULL if it cannot tell,
# as when its base has a part `?` that is known only at run time.
_PREDICTED = """(CASE
    WHEN s.offset IS NULL THEN (
        SELECT 1 FROM json_each(s.table_offsets) WHERE value = {offset}
        UNION SELECT 1 FROM json_each(s.candidate_offsets) WHERE value = {offset})
    WHEN s.offset = {offset} THEN 1
    WHEN instr(s.base, '?') THEN NULL
    WHEN json_array_length(s.strides) = 0 THEN 0
    WHEN json_array_length(s.strides) = 1 THEN ({offset} - s.offset) % json_extract(s.strides, '$[0]') = 0
    WHEN ({offset} - s.offset) % (SELECT min(abs(value)) FROM json_each(s.strides)) = 0 THEN 1
    END)"""

# A trace counts from the device, a driver from its pointer. Between them lie `base_offset` and some whole pages.
_TRACED_OFFSET_AGREES = f"""(CASE
    WHEN {_PREDICTED.format(offset="(d.offset - coalesce(s.base_offset, 0))")} THEN 1
    WHEN s.base_offset IS NULL OR instr(s.base, '?') OR s.strides != '[]' OR s.base_strides != '[]' THEN NULL
    ELSE (d.base_address + d.offset - s.base_offset - s.offset) % 0x1000 = 0
    END)"""

_OFFSET_AGREES = f"""(CASE
    WHEN s.base_address + d.base_address IS NOT NULL
        THEN {_PREDICTED.format(offset="(d.base_address - s.base_address + d.offset)")}
    WHEN d.origin = 'traced' THEN {_TRACED_OFFSET_AGREES}
    ELSE {_PREDICTED.format(offset="d.offset")}
    END)"""

_AGREEMENT = f"""
-- An executed or traced access, held against what another origin says of its instruction or its register.
-- origin: `executed` or `traced`.
-- other_image: The image that it is compared with.
-- other_origin: `symbolic` or `executed`.
-- matched_by: Whether the two share an `instruction` or a `register`.
-- address: Of the instruction, if they are matched by it.
-- base_address: As in `mmio_accesses`.
-- offset: Bytes from that base.
-- register: The register's name, if it has one.
-- direction: `read` or `write`.
-- width: The size of the access in bytes.
-- accesses: How many accesses the row stands for.
-- verdict: `confirms`, `contradicts`, `differs` (no value in common) or `unpredicted` (no symbolic access there).
-- difference: What does not agree: `direction`, `width`, `offset`, `value` or `bits`.
WITH seen AS MATERIALIZED (
    SELECT generation, image, origin, address, base_address, offset, register, direction, width,
        CASE WHEN made_up THEN NULL ELSE value END AS value, sum(coalesce(repeats, 1)) AS accesses
    FROM mmio_accesses WHERE origin != 'symbolic' GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
predicted AS MATERIALIZED (SELECT * FROM mmio_accesses WHERE origin = 'symbolic'),
pairs AS (
    SELECT d.*, s.image AS other_image, CASE
        WHEN s.direction != d.direction THEN 'direction'
        WHEN s.width != d.width THEN 'width'
        WHEN NOT {_OFFSET_AGREES} THEN 'offset'
        WHEN d.direction = 'write' AND s.value != d.value THEN 'value'
        WHEN s.bits_set & ~d.value OR s.bits_cleared & d.value THEN 'bits'
        END AS difference
    FROM seen d JOIN predicted s ON s.address = d.address AND (d.origin = 'traced' OR s.image = d.image)),
-- One instruction may have several predictions. It is enough that one of them holds.
by_instruction AS (
    SELECT *, CASE WHEN count(difference) = count(*) THEN max(difference) END AS remaining
    FROM pairs GROUP BY image, origin, address, base_address, offset, direction, width, value, other_image),
uses AS MATERIALIZED (
    SELECT coalesce(base_address + offset, generation || ' ' || register) AS place, generation, image, origin,
        base_address, offset, register, direction, width, value, accesses FROM seen
    UNION ALL SELECT generation || ' ' || register, generation, image, origin,
        base_address, offset, register, direction, width, value, accesses
        FROM seen WHERE register IS NOT NULL AND base_address + offset IS NOT NULL
    UNION ALL SELECT base_address + offset, generation, image, origin,
        base_address, offset, register, direction, width, value, 1 FROM predicted WHERE strides = '[]'),
registers AS MATERIALIZED (
    SELECT *, sum(accesses) AS total, count(value) = count(*) AS values_known
    FROM uses WHERE place IS NOT NULL GROUP BY place, image, origin, direction, width),
shared_values AS MATERIALIZED (
    SELECT DISTINCT t.place, t.image, t.direction, o.image AS other_image, o.origin AS other_origin
    FROM uses t JOIN uses o USING (place, direction, value) WHERE t.origin = 'traced' AND o.origin != 'traced'),
by_register AS (
    SELECT t.*, o.origin AS other_origin, o.image AS other_image, CASE
        WHEN NOT max(o.width = t.width) THEN 'width'
        WHEN min(o.values_known) AND v.place IS NULL THEN 'value'
        END AS difference
    FROM registers t JOIN registers o USING (place, direction)
        LEFT JOIN shared_values v ON (v.place, v.image, v.direction, v.other_image, v.other_origin)
            = (t.place, t.image, t.direction, o.image, o.origin)
    WHERE t.origin = 'traced' AND o.origin != 'traced'
        AND (t.generation = o.generation OR 'unknown' IN (t.generation, o.generation))
    GROUP BY t.place, t.image, t.direction, t.width, o.image, o.origin)
SELECT generation, image, origin, other_image, 'symbolic' AS other_origin, 'instruction' AS matched_by, address,
    base_address, offset, register, direction, width, sum(accesses) AS accesses,
    CASE WHEN remaining IS NULL THEN 'confirms' ELSE 'contradicts' END AS verdict, remaining AS difference
FROM by_instruction GROUP BY image, origin, other_image, address, base_address, offset, direction, width, remaining
UNION ALL
SELECT generation, image, origin, image, 'symbolic', 'instruction', address,
    base_address, offset, register, direction, width, sum(accesses), 'unpredicted', NULL
FROM seen WHERE origin = 'executed' AND image IN (SELECT image FROM runs WHERE analyzer = 'symbolic')
    AND (image, address) NOT IN (SELECT image, address FROM predicted)
GROUP BY image, address, base_address, offset, direction, width
UNION ALL
SELECT DISTINCT generation, image, origin, other_image, other_origin, 'register', NULL,
    base_address, offset, register, direction, width, total,
    CASE difference WHEN 'width' THEN 'contradicts' WHEN 'value' THEN 'differs' ELSE 'confirms' END, difference
FROM by_register"""

VIEWS = {"mmio_agreement": _AGREEMENT}

COLUMN_FORMATS = {"mmio_agreement.base_address": "address", "mmio_agreement.offset": "hex"}

QUERIES = (
    Query(
        "disagreements",
        "Which executed and traced accesses does another origin not bear out?",
        """SELECT (SELECT min(last_path) FROM images i WHERE i.image = a.image) AS path, origin, other_origin, address,
            offset, register, direction, width, accesses, verdict, difference
        FROM mmio_agreement a WHERE verdict != 'confirms' ORDER BY verdict, path, address, offset""",
    ),
)
