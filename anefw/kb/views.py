"""The core's views and named queries. Views are the public SQL surface: add columns, never remove one."""

from anefw.model.contracts import Query
from anefw.model.events import Event
from anefw.model.findings import Lint
from anefw.model.notes import Note, NoteEffect

FINDING_TYPES = (Lint, Event, Note, NoteEffect)
"""Those that need no analyzer: loaders give lints and notes, and commands record events."""

SHARED_COLUMNS = {
    "generation": "The chip's generation, such as `h13`, or `unknown`.",
    "sha256": "The hash of the image's bytes.",
    "image": "The image's id: a hash of its bytes and of whatever else loading it took. Join on this.",
    "plugin": "The plugin that it comes from.",
    "task": "The task's position in its program, from 0.",
    "evidence": "How it is known: `hardware`, `observed`, `documented` or `inferred`.",
}
"""What these columns mean in every view that does not say otherwise."""

FINDINGS_HEADING = """
    -- A finding of any plugin, in a line.
    -- kind: The name of the view that has it in full.
    -- subject: What it is about.
    -- summary: What it says.
"""

_ADDRESS = "-- address: The register's address in bytes."
_OFFSET = "-- offset: The register's distance in bytes from the engine's base."


def _fields(what: str, space: str, position: str, position_comment: str) -> str:
    return f"""
        -- {what}
        -- register: The name of the register or word that holds it.
        {position_comment}
        -- field: The field's name.
        -- lsb: Its lowest bit.
        -- width: How many bits it has.
        -- role: What it means, in words that hold for every generation, such as `input.width`.
        -- source: Where that evidence is from.
        -- type: How its bits are read: `unsigned`, `signed`, `fp16` or `fp32`.
        -- scale: Bytes per unit, for an address or a stride whose low bits are dropped. Otherwise 1.
        -- reset: Its bits where nothing writes them, if that is known.
        -- reset_evidence: How `reset` is known.
        -- doc: The spec's remarks.
        -- bias: Added after the scale, as for a size that is held less one.
        SELECT f.generation, r.register, {position}, f.field, f.lsb, f.width, f.role, f.evidence, f.source, f.type,
            f.scale, r.reset >> f.lsb & (1 << f.width) - 1 AS reset, r.reset_evidence, f.doc, f.bias
        FROM _spec_fields f JOIN _spec_registers r USING (generation, space, address)
        WHERE f.space = '{space}'"""


VIEWS = {
    "images": """
        -- A path, and the image there. The same bytes under two paths are one image.
        -- path: The file, with `!` before each member of a container. NULL if the image has no path left.
        -- kind: `program`, `instructions`, `code`, `model`, `container`, `mmio-trace`, `power-trace`, `unknown`,
        -- or a plugin's.
        -- format: The format that it was loaded as, such as `hwx`.
        -- generation_source: What gave the generation, such as `subtype`, `grammar`, `manifest` or `flag`.
        -- size: In bytes.
        -- parent_sha256: The `sha256` of the container that holds it.
        -- parent_image: The `image` of that container.
        -- synthetic: Whether it is made up, and so no evidence about a real chip.
        -- parameters: What its manifest says was varied, as a JSON object.
        -- gone: Whether it has no path left. Named queries and the manual then leave it out.
        -- last_path: `path`, or for a gone image one that it had.
        SELECT i.id AS image, i.sha256, p.path, i.kind, i.format, i.generation, i.generation_source, i.size,
            parent.sha256 AS parent_sha256, p.parent AS parent_image, i.synthetic, p.parameters, p.path IS NULL AS gone,
            coalesce(p.path, (SELECT min(path) FROM _gone_paths WHERE image = i.id)) AS last_path
        FROM _images i LEFT JOIN _paths p ON p.image = i.id LEFT JOIN _images parent ON parent.id = p.parent""",
    "paths": """
        -- A path at which an image is, or was.
        -- path: The file, with `!` before each member of a container.
        -- gone: Whether the file has vanished, or holds another image now.
        SELECT i.generation, i.sha256, p.image, p.path, p.gone
        FROM (SELECT image, path, 0 AS gone FROM _paths UNION ALL SELECT image, path, 1 FROM _gone_paths) p
        JOIN _images i ON i.id = p.image""",
    "probes": """
        -- A program whose manifest says what it was compiled from.
        -- path: Its file.
        -- probe: Its parameters as one text, such as `c=64 op=relu`. Join on this to compare generations.
        SELECT generation, sha256, image, path, (SELECT group_concat(key || '=' || value, ' ')
            FROM (SELECT key, value FROM json_each(i.parameters) ORDER BY key)) AS probe
        FROM images i WHERE parameters IS NOT NULL""",
    "probe_parameters": """
        -- A parameter of a probe.
        -- path: The probe's file.
        -- name: The parameter's name in the manifest.
        -- value: A number or a text.
        SELECT generation, sha256, image, i.path, p.key AS name, p.value FROM images i, json_each(i.parameters) p""",
    "chips": """
        -- A product, and the generation of its Neural Engine.
        -- chip: Apple's chip id, such as `t8103`.
        -- product: Its name in the shops, such as `M1`.
        -- source: Where that evidence is from.
        SELECT generation, chip, product, evidence, source FROM _chips""",
    "runs": """
        -- An analyzer that ran on an image or, where `image` is NULL, on a whole generation.
        -- run: The run's number in this file.
        -- synthetic: Whether the image is made up.
        -- analyzer: The analyzer's name.
        -- version: The analyzer's version.
        -- options: Its options, as a JSON object.
        -- error: Why it failed, if it did.
        -- seconds: How long it took.
        SELECT r.id AS run, r.generation, i.sha256, r.image, i.synthetic, r.plugin, r.analyzer, r.version,
            r.options, r.error, r.seconds
        FROM _runs r LEFT JOIN _images i ON i.id = r.image""",
    "errors": """
        -- A file, a job or a plugin that failed.
        -- path: The file, the generation of a corpus analyzer, or the plugin's module.
        -- message: The cause.
        SELECT path, plugin, message FROM _load_errors
        UNION ALL SELECT origin, plugin, message FROM _plugin_errors
        UNION ALL SELECT coalesce(p.path, r.generation), r.plugin, r.error
            FROM _runs r LEFT JOIN _paths p USING (image)
            WHERE r.error IS NOT NULL AND (p.path IS NOT NULL OR r.image IS NULL)""",
    "spec_registers": f"""
        -- A register that tasks write, as the spec has it.
        -- register: Its name.
        {_ADDRESS}
        -- named_bits: The bits that its fields cover.
        -- reset: What a task that does not write it sees, if that is known.
        -- reset_evidence: How `reset` is known.
        -- doc: The spec's remarks.
        SELECT generation, register, address, named_bits, reset, reset_evidence, doc
        FROM _spec_registers WHERE space = 'task'""",
    "spec_fields": _fields("A field of a register that tasks write.", "task", "f.address", _ADDRESS),
    "spec_header_fields": _fields(
        "A field of a task's header.", "header", "f.address / 4 AS word", "-- word: The 32-bit word's position, from 0."
    ),
    "spec_mmio_registers": f"""
        -- A register that a driver uses, as the spec has it.
        -- register: Its name.
        {_OFFSET}
        -- source: Where that evidence is from.
        -- doc: The spec's remarks.
        SELECT generation, register, address AS offset, evidence, source, doc
        FROM _spec_registers WHERE space = 'mmio'""",
    "spec_mmio_fields": _fields("A field of a register that a driver uses.", "mmio", "f.address AS offset", _OFFSET),
    "specs": """
        -- A spec that the other `spec_` views hold, and that decoding used.
        -- digest: A hash of its files.
        SELECT generation, digest FROM _specs""",
    "spec_commands": """
        -- A firmware command that has been published.
        -- version: The table that lists it. Tables disagree on ids.
        -- id: The command's number.
        -- name: Its name.
        -- source: Where the table is from.
        SELECT generation, version, id, name, evidence, source FROM _spec_commands""",
    "spec_enums": """
        -- A value of a field that has a name.
        -- register: The register's name.
        -- field: The field's name.
        -- value: The field's own bits.
        -- meaning: Their name.
        SELECT generation, register, field, value, meaning FROM _spec_enums""",
}

COLUMN_FORMATS = {
    "spec_registers.named_bits": "hex",
    "spec_registers.reset": "hex",
    "spec_commands.id": "hex",
    "spec_mmio_registers.offset": "hex",
    "spec_mmio_fields.offset": "hex",
}

QUERIES = (
    Query(
        "overview",
        "What is in here, by generation and format?",
        """SELECT generation, kind, format, count(DISTINCT image) AS images, count(path) AS paths
        FROM images GROUP BY generation, kind, format""",
    ),
    Query("errors", "Which files failed, and why?", "SELECT path, plugin, message FROM errors ORDER BY path"),
    Query(
        "lints",
        "What is wrong or doubtful in the images that loaded?",
        """SELECT (SELECT min(last_path) FROM images i WHERE i.image = l.image) AS path, rule, location, message
        FROM lints l WHERE image IS NOT NULL ORDER BY path""",
    ),
    Query(
        "chips",
        "Which products have each generation, and how many images of it are here?",
        """SELECT generation, group_concat(product, ', ') AS products, group_concat(DISTINCT chip) AS chips,
            (SELECT count(DISTINCT image) FROM images WHERE generation = c.generation) AS images
        FROM (SELECT * FROM chips ORDER BY product) c
        WHERE generation = coalesce(:generation, generation) GROUP BY generation""",
    ),
    Query(
        "role",
        "Where does each generation keep the field of a role, such as input.width?",
        """SELECT role, generation, register, address, field, lsb, width, reset, evidence FROM spec_fields
        WHERE role = coalesce(:role, role) ORDER BY role, generation, address""",
    ),
)
