"""The questions that people ask of the call graph, in plain SQL.

A virtual call whose target is not known leads to a node for its slot, and from there to that slot of every vtable.
Such a route is only possible. It shows the slot, and is not `certain`.
"""

from anefw import Query
from anefw_symbolic.deep import PATHS


def _is_called(name: str, wanted: str) -> str:
    """SQL that tells whether a name is the one typed, with or without its scope, parameters and GCC's suffixes."""
    plain = f"replace(replace(replace({name}, '(anonymous namespace)::', ''), '[abi:cxx11]', ''), '.', '(') || '('"
    stem = f"'::' || replace(substr({plain}, 1, instr({plain}, '(') - 1), ' ', '::')"
    ending = f"'::' || replace({wanted}, ' ', '::')"
    ends_so = f"substr({stem}, -length({ending})) = {ending}"
    # What follows the parameters, as in `start()::{{lambda}}`, is another function.
    return f"({name} = {wanted} OR instr({name}, {wanted}) AND {ends_so} AND NOT instr({plain}, ')::'))"


def _is_number(column: str, wanted: str) -> str:
    """Some clients bind all that is typed as text."""
    return f"({column} = {wanted} OR {column} IS NOT NULL AND printf('0x%x', {column}) = lower({wanted}))"


_CALLERS = f"""
    WITH wanted AS MATERIALIZED (
        SELECT image, address, name FROM functions JOIN {PATHS} USING (image)
        WHERE {_is_called("name", ":function")} OR {_is_number("address", ":function")}
            OR typeof(:function) = 'integer' AND :function - address BETWEEN 0 AND size - 1
        UNION SELECT image, s.address, coalesce(f.name, s.demangled) FROM symbols s JOIN {PATHS} USING (image)
        LEFT JOIN functions f USING (image, address) WHERE s.name = :function AND s.kind != 'data'),
    slots AS MATERIALIZED (
        SELECT DISTINCT v.image, slot, name
        FROM wanted w JOIN vtable_entries v ON v.image = w.image AND target = address)
    SELECT caller_name, address, kind, callee_name, 1 AS certain, path FROM calls JOIN {PATHS} USING (image)
        WHERE :function IS NULL AND callee_name IS NOT NULL OR {_is_called("callee_name", ":function")}
            OR {_is_number("callee", ":function")} OR {_is_number("stub", ":function")}
            OR (image, callee) IN (SELECT image, address FROM wanted)
    UNION SELECT caller_name, address, kind, name, 0, path
        FROM calls JOIN slots USING (image, slot) JOIN {PATHS} USING (image) WHERE callee_name IS NULL
    UNION SELECT function, x.address, x.kind, name, 0, path
        FROM wanted w JOIN xrefs x ON x.image = w.image AND target = w.address JOIN {PATHS} p ON p.image = w.image
        WHERE x.kind = 'address'
    ORDER BY path, certain DESC, callee_name, address"""

# The registers that were asked for, and the functions that read or write them. Where a function does so through an
# accessor, `onward` has the rest of the route.
_REGISTERS = f"""
    registers AS MATERIALIZED (
        SELECT row_number() OVER () AS register, image, path, device, offset, address, name, functions
        FROM mmio_registers JOIN {PATHS} USING (image)
        WHERE (:device IS NULL OR device = :device OR device = printf('0x%x', :device))
            AND (:register IS NULL OR name = :register COLLATE NOCASE
                OR {_is_number("offset", ":register")} OR {_is_number("address", ":register")})),
    accesses AS MATERIALIZED (SELECT * FROM mmio_accesses WHERE image IN (SELECT image FROM registers)),
    sites AS MATERIALIZED (
        SELECT image, function, address, device, base_offset + offset AS place, base_address + offset AS absolute,
            '' AS onward FROM accesses
        UNION SELECT c.image, c.function, c.address, c.device, c.base_offset + c.offset, c.base_address + c.offset,
            coalesce(' > ' || callee, '') || iif(a.function != callee, ' > ' || a.function, '')
        FROM mmio_calls c LEFT JOIN accesses a ON a.image = c.image AND a.address = instruction
        WHERE c.image IN (SELECT image FROM registers)),
    uses AS MATERIALIZED (
        SELECT register, r.image, s.function, s.address, onward FROM registers r CROSS JOIN json_each(r.functions) j
        CROSS JOIN sites s ON s.image = r.image AND s.function = j.value
        WHERE r.address = absolute OR r.device = s.device AND r.offset = place),
    accessing AS MATERIALIZED (
        SELECT DISTINCT f.image, f.address, f.name FROM functions f
        CROSS JOIN sites s ON s.image = f.image AND s.function = f.name AND s.address - f.address BETWEEN 0 AND size - 1
        WHERE f.image IN (SELECT image FROM registers)),
    users AS MATERIALIZED (
        SELECT r.register, r.image, printf('%x', a.address) AS node, a.name, coalesce(min(onward), '') AS onward
        FROM registers r CROSS JOIN json_each(r.functions) j
        CROSS JOIN accessing a ON a.image = r.image AND a.name = j.value
        LEFT JOIN uses u ON u.register = r.register AND u.function = a.name GROUP BY 1, 3)"""

_CALLEE_NODE = "iif(callee IS NULL, 'slot ' || slot, printf('%x', callee))"
_CALLEE_NAME = "coalesce(callee_name, 'slot ' || slot || '?')"
_HAS_NODE = "(callee IS NOT NULL OR slot IS NOT NULL AND callee_name IS NULL)"

_EDGES = f"""
    edges AS MATERIALIZED (
        SELECT image, printf('%x', caller) AS caller, caller_name, {_CALLEE_NODE} AS callee,
            {_CALLEE_NAME} AS callee_name, callee IS NOT NULL AS certain
        FROM calls WHERE image IN (SELECT image FROM registers) AND caller IS NOT NULL AND {_HAS_NODE}
        UNION SELECT image, 'slot ' || slot, 'slot ' || slot || '?', printf('%x', target), target_name, 0
        FROM vtable_entries WHERE image IN (SELECT image FROM registers) AND target IS NOT NULL)"""


def _search(edges: str, known: str, new: str, route: str) -> str:
    """A breadth-first search from each origin in `starts`, along `edges` from their `known` end to their `new` one.

    A row is a level: the nodes that it reached first, each with its route. So a node is visited once, whatever the
    cycles. It runs over the certain edges, and again over all, and `routes` has the better of the two.
    """
    return f"""
    levels(origin, image, certain, depth, nodes, earlier) AS (
        SELECT origin, image, pass.certain, 0, json_group_object(node, route), '"":""'
        FROM starts JOIN (SELECT 1 AS certain UNION SELECT 0) pass ON starts.certain >= pass.certain GROUP BY 1, 2, 3
        UNION ALL SELECT origin, image, certain, depth + 1, (
            SELECT json_group_object(node, route) FROM (
                SELECT node, min(route) AS route FROM (
                    SELECT e.{new} AS node, {route} AS route FROM json_each(l.nodes) n
                    CROSS JOIN {edges} e ON e.image = l.image AND e.{known} = n.key AND e.certain >= l.certain
                    UNION ALL SELECT key, NULL FROM json_each('{{' || l.earlier || ',' || substr(l.nodes, 2)))
                GROUP BY node HAVING count(route) = count(*))),
            earlier || (SELECT group_concat(',"' || key || '":0', '') FROM json_each(l.nodes))
        FROM levels l WHERE nodes != '{{}}'),
    routes AS MATERIALIZED (
        SELECT origin, image, key AS node, value AS route, depth, max(certain) AS certain
        FROM levels, json_each(nodes) WHERE key NOT LIKE 'slot %' GROUP BY origin, key)"""


_REGISTER_CALLERS = f"""
    WITH RECURSIVE {_REGISTERS}, {_EDGES},
    starts AS (SELECT register AS origin, image, node, name || onward AS route, 1 AS certain FROM users),
    {_search("edges", "callee", "caller", "e.caller_name || ' > ' || n.value")},
    names AS MATERIALIZED (
        SELECT image, printf('%x', address) AS node, name AS function FROM functions
        WHERE image IN (SELECT image FROM registers))
    SELECT device, offset, name, function, certain, route, path
    FROM routes JOIN registers USING (image) JOIN names USING (image, node) WHERE register = origin
    ORDER BY path, device, offset, certain DESC, depth, length(route)"""

_COMMAND_ROUTES = f"""
    WITH RECURSIVE {_REGISTERS}, {_EDGES},
    asked AS MATERIALIZED (
        SELECT row_number() OVER () AS origin, * FROM (
            SELECT image, dispatcher, id, name, dispatcher_name, iif(handler = arm, NULL, handler) AS handler,
                handler_name FROM commands
            UNION SELECT image, dispatcher, selector, handler_name, NULL, handler, handler_name FROM external_methods)
        WHERE image IN (SELECT image FROM registers) AND (:command IS NULL OR {_is_number("id", ":command")}
            OR substr('_' || name, -length(:command) - 1) = '_' || :command COLLATE NOCASE
            OR {_is_called("handler_name", ":command")})),
    arms AS MATERIALIZED (
        SELECT origin, image, dispatcher, dispatcher_name, handler, address AS start, address + size AS stop
        FROM asked JOIN command_code USING (image, dispatcher, id)),
    dispatching AS MATERIALIZED (
        SELECT * FROM calls WHERE (image, caller) IN (SELECT image, dispatcher FROM asked) AND {_HAS_NODE}),
    starts AS (
        SELECT origin, image, printf('%x', handler) AS node, handler_name AS route, 1 AS certain
        FROM asked WHERE handler IS NOT NULL
        UNION SELECT origin, a.image, {_CALLEE_NODE}, dispatcher_name || ' > ' || {_CALLEE_NAME}, callee IS NOT NULL
        FROM arms a JOIN dispatching c ON c.image = a.image AND caller = dispatcher
        WHERE address >= start AND address < stop AND (handler IS NULL OR callee != handler)),
    leading(image, callee) AS (
        SELECT image, node FROM users UNION SELECT image, caller FROM leading JOIN edges USING (image, callee)),
    leading_edges AS MATERIALIZED (SELECT * FROM edges JOIN leading USING (image, callee)),
    {_search("leading_edges", "caller", "callee", "n.value || ' > ' || e.callee_name")},
    reached AS (
        SELECT origin, register, route || onward AS route, depth, certain
        FROM routes CROSS JOIN users USING (image, node)
        UNION ALL SELECT origin, register, dispatcher_name || onward, -1, 1 FROM arms a
        JOIN uses u ON u.image = a.image AND function = dispatcher_name AND address >= start AND address < stop),
    best AS (
        SELECT *, row_number() OVER (PARTITION BY origin, register ORDER BY certain DESC, depth, route) AS place
        FROM reached)
    SELECT id, c.name AS command, device, offset, r.name, certain, route, path
    FROM best JOIN asked c USING (origin) JOIN registers r USING (register) WHERE place = 1
    ORDER BY path, dispatcher, id, device, offset"""

QUERIES = (
    Query("callers", "Who calls :function? Give its name or its address", _CALLERS),
    Query("register-callers", "Which functions reach :register? Give its name, offset or address", _REGISTER_CALLERS),
    Query("command-routes", "By which calls does :command get to :register? Either narrows it", _COMMAND_ROUTES),
)
