"""The core's views and named queries. Views are the public SQL surface: add columns, never remove one."""

from anefw.model.contracts import Query

_FIELDS = """
    SELECT f.generation, r.register, {position}, f.field, f.lsb, f.width, f.role, f.evidence, f.source, f.type,
        f.scale, r.reset >> f.lsb & (1 << f.width) - 1 AS reset, r.reset_evidence, f.doc
    FROM _spec_fields f JOIN _spec_registers r USING (generation, space, address)
    WHERE f.space = '{space}'"""

VIEWS = {
    "images": """
        SELECT i.id AS image, i.sha256, p.path, i.kind, i.format, i.generation, i.generation_source, i.size,
            parent.sha256 AS parent_sha256, p.parent AS parent_image, i.synthetic, p.parameters
        FROM _images i LEFT JOIN _paths p ON p.image = i.id LEFT JOIN _images parent ON parent.id = p.parent""",
    "runs": """
        SELECT r.id AS run, r.generation, i.sha256, r.image, i.synthetic, r.plugin, r.analyzer, r.version,
            r.options, r.error, r.seconds
        FROM _runs r LEFT JOIN _images i ON i.id = r.image""",
    "errors": """
        SELECT path, plugin, message FROM _load_errors
        UNION ALL SELECT origin, plugin, message FROM _plugin_errors
        UNION ALL SELECT coalesce(p.path, r.generation), r.plugin, r.error
            FROM _runs r LEFT JOIN _paths p USING (image)
            WHERE r.error IS NOT NULL AND (p.path IS NOT NULL OR r.image IS NULL)""",
    "spec_registers": """
        SELECT generation, register, address, named_bits, reset, reset_evidence, doc
        FROM _spec_registers WHERE space = 'task'""",
    "spec_fields": _FIELDS.format(position="f.address", space="task"),
    "spec_header_fields": _FIELDS.format(position="f.address / 4 AS word", space="header"),
    "spec_mmio_registers": """
        SELECT generation, register, address AS offset, evidence, source, doc
        FROM _spec_registers WHERE space = 'mmio'""",
    "spec_mmio_fields": _FIELDS.format(position="f.address AS offset", space="mmio"),
    "spec_commands": "SELECT generation, version, id, name, evidence, source FROM _spec_commands",
    "spec_enums": "SELECT generation, register, field, value, meaning FROM _spec_enums",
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
        "What the knowledge base holds, by generation and format",
        """SELECT generation, kind, format, count(DISTINCT image) AS images, count(path) AS paths
        FROM images GROUP BY generation, kind, format""",
    ),
    Query("errors", "The files that failed, and why", "SELECT path, plugin, message FROM errors ORDER BY path"),
    Query(
        "lints",
        "What is wrong or doubtful in the images that loaded",
        "SELECT path, rule, location, message FROM lints JOIN images USING (image) ORDER BY path",
    ),
    Query(
        "role",
        "Where each generation keeps a field (takes `role`, such as input.width)",
        """SELECT role, generation, register, address, field, lsb, width, reset, evidence FROM spec_fields
        WHERE role = coalesce(:role, role) ORDER BY role, generation, address""",
    ),
)
