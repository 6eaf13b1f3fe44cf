"""What `verbs.py` runs: each verb, its Python call, and the peer that does the nearest job.

A name in braces is an input from `verb_inputs.py`, in its small or its large form. Outputs go to an empty folder.
`corpus fetch` is left out, since it would time the network.
"""

from typing import NamedTuple


class Peer(NamedTuple):
    name: str
    command: str


class Case(NamedTuple):
    name: str
    arguments: str
    call: str | None = None
    """Python that does the same, after `import anefw`."""
    peer: Peer | None = None
    driver: str | None = None
    """Python that is given the command as its arguments, for a verb that does not end by itself."""


def _radare2(commands: str) -> Peer:
    return Peer("radare2", f"radare2 -q -c '{commands}' {{code}}")


_ONNXRUNTIME = Peer(
    "onnxruntime",
    'python -c "import numpy, onnxruntime; session = onnxruntime.InferenceSession({model!r}); '
    "session.run(None, {{one.name: numpy.ones(one.shape, 'f4') for one in session.get_inputs()}})\"",
)
_NUMPY_SAVE = Peer("numpy", "python -c \"import numpy; numpy.savez('w.npz', numpy.fromfile({program!r}, 'u1'))\"")
_PROGRAM = "program = anefw.load_program({program!r})\n"
_INPUTS = "import numpy, anefw_emulate\ninputs = dict(numpy.load({inputs!r}))\n"
_FIRST_PAGE = """
import re, subprocess, sys, urllib.request
server = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
try:
    address = next(found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:[0-9]+", line)))
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60).read()
finally:
    server.terminate()
    server.wait()
"""
_QUERY = "SELECT kind, count(*) FROM findings GROUP BY kind"

CASES = (
    Case("demo", "demo"),
    Case("info program", "info {program}", "anefw.load({program!r}).describe()\n" + _PROGRAM + "anefw.verify(program)"),
    Case("info code", "info {code}", "anefw.load({code!r}).describe()", _radare2("iI; iS")),
    Case("analyze program", "analyze -j1 {program}", "anefw.analyze([{program!r}], jobs=1)"),
    Case("analyze code", "analyze -j1 {code}", "anefw.analyze([{code!r}], jobs=1)", _radare2("aaa")),
    Case("query", f"query '{_QUERY}' --db {{db}}", f"anefw.query('{_QUERY}', db={{db!r}})"),
    Case("views", "views"),
    Case("serve", "serve --port 0 --db {db}", driver=_FIRST_PAGE),
    Case("report", "report -o manual --db {db}", "import anefw_report; anefw_report.report('manual', db={db!r})"),
    Case("export", "export --format ghidra -o marks.py --db {db}", "anefw.export('ghidra', 'marks.py', db={db!r})"),
    Case("timeline", "timeline {log} -o timeline.json"),
    Case(
        "explain program",
        "explain {program}",
        _PROGRAM + "[anefw.isa.explain(program, operation) for operation in anefw.isa.lift(program.stream)]",
    ),
    Case("explain code", "explain {code} --function {function}", peer=_radare2("aaa; pdc @ sym.{function}")),
    Case(
        "decompile program",
        "decompile {program} -o model.onnx",
        _PROGRAM + "import anefw.graph; anefw.graph.decompile(program)",
    ),
    Case("decompile code", "decompile {code} --function {function}", peer=_radare2("aaa; pdc @ sym.{function}")),
    Case("disasm program", "disasm {program}", _PROGRAM + "list(anefw.isa.disassemble(program))"),
    Case("disasm code", "disasm {code} --function {function}", peer=_radare2("aaa; pdf @ sym.{function}")),
    Case("memory", "memory {program}"),
    Case("profile", "profile {program} --chip m1"),
    Case("weights", "weights {program} -o weights.npz", peer=_NUMPY_SAVE),
    Case(
        "pages",
        "pages {addresses}",
        "import anefw_memory; anefw_memory.group_by_page(int(line, 0) for line in open({addresses!r}))",
    ),
    Case("asm", "asm {listing} -o program.td", "anefw.isa.assemble(open({listing!r}).read())"),
    Case("convert", "convert {program} -o program.ane", _PROGRAM + "anefw.save(program, 'program.ane')"),
    Case(
        "compile",
        "compile {model} -g m1 -o program.hwx",
        "anefw.compile_model(anefw.load_model({model!r}), 'h13')",
    ),
    Case("run", "run {program} --random 0 -o y.npz", _INPUTS + "anefw_emulate.run({program!r}, inputs)", _ONNXRUNTIME),
    Case(
        "precision",
        "precision {model} -g m1 --random 0",
        _INPUTS + "anefw_emulate.precision({model!r}, inputs, generation='m1')",
        _ONNXRUNTIME,
    ),
    Case("mutate", "mutate {program} --task 0 --set ne.activation=none --random 0"),
    Case("verify", "verify {corpus}/golden"),
    Case("diff program", "diff {program} {other_program}", "anefw.diff({program!r}, {other_program!r})"),
    Case(
        "diff code",
        "diff {old_code} {new_code}",
        "anefw.diff({old_code!r}, {new_code!r})",
        Peer("radare2", "radiff2 -AC {old_code} {new_code}"),
    ),
    Case("notes", "notes {new_code} --from {old_code}"),
    Case("emulate", "emulate {emulation}"),
    Case("spec check", "spec check", "[anefw.spec.Specs()[name] for name in ('h13', 'h16')]"),
    Case("spec show", "spec show m1"),
    Case("infer", "infer {probes} -o inferred/spec.yaml"),
    Case("probes plan", "probes plan -o plan.yaml"),
    Case("probes build", "probes build {plan} -o probes"),
    Case("perf fit", "perf fit {timings}"),
    Case("perf plan", "perf plan -o sweep.yaml"),
    Case("status", "status --db {db}", "anefw.status(db={db!r})"),
    Case("merge", "merge {db} {other_db} -o all.db", "anefw.merge([{db!r}, {other_db!r}], 'all.db')"),
    Case("forget", "forget {code} --db {db}", "anefw.forget([{code!r}], db={db!r})"),
    Case("corpus copy", "corpus copy"),
    Case("corpus list", "corpus list"),
    Case("plugins", "plugins", "anefw.Environment().plugins"),
    Case("completion", "completion bash"),
)
