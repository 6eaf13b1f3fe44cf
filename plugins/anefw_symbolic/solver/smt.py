"""Put claripy's formulas to z3 as SMT-LIB text, so that a question is bounded by work and never by time.

claripy's own solver cannot do that. On angr 10 it takes only a timeout. On 9.2 it holds z3's terms as Python objects:
z3 gives the number of a freed term to the next one, and its search follows those numbers, so the work for a question
depends on when Python's garbage collector last ran. Here z3 is given the same text in every run, and nothing else.
"""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import z3

from anefw_symbolic.solver.formulas import Formula, TooHard, claripy, operands

MOST_WORK = 4_000_000
"""For one question, in z3's own units. It is a second or two. A product of floats needs up to half."""
MOST_GATES = 150_000
"""z3 builds a question's circuit before it starts to count, at about a kilobyte for each gate."""

_PRODUCTS = {"__mul__": "bvmul", "__floordiv__": "bvudiv", "__mod__": "bvurem", "SDiv": "bvsdiv", "SMod": "bvsrem"}
_SHIFTS = {"__lshift__": "bvshl", "__rshift__": "bvashr", "LShR": "bvlshr"}
_WIRING = {"Concat", "Extract", "ZeroExt", "SignExt", "Reverse", "BVV", "BVS"}
"""These cost no gates."""
_ROUNDED = {"fpAdd": "fp.add", "fpSub": "fp.sub", "fpMul": "fp.mul", "fpDiv": "fp.div", "fpSqrt": "fp.sqrt"}
_FUNCTIONS = {
    **_PRODUCTS,
    **_SHIFTS,
    **{name: f"bv{name.lower()}" for name in ("ULT", "ULE", "UGT", "UGE", "SLT", "SLE", "SGT", "SGE")},
    **{f"__{name}__": f"bv{name}" for name in ("add", "sub", "and", "or", "xor", "neg")},
    **{name: name.lower() for name in ("And", "Or", "Not", "Xor", "Concat")},
    **{f"fp{name}": f"fp.{name.lower()}" for name in ("LT", "LEQ", "GT", "GEQ", "EQ", "Abs", "Neg")},
    "__invert__": "bvnot",
    "__eq__": "=",
    "__ne__": "distinct",
    "If": "ite",
    "RotateLeft": "ext_rotate_left",
    "RotateRight": "ext_rotate_right",
    "fpIsNaN": "fp.isNaN",
    "fpIsNan": "fp.isNaN",
    "fpIsInf": "fp.isInfinite",
    "fpToIEEEBV": "fp.to_ieee_bv",
}
_FLOAT_FORMATS = {32: "8 24", 64: "11 53"}
_ROUNDING_MODES = {
    "RM_NearestTiesEven": "RNE",
    "RM_NearestTiesAwayFromZero": "RNA",
    "RM_TowardsZero": "RTZ",
    "RM_TowardsPositiveInf": "RTP",
    "RM_TowardsNegativeInf": "RTN",
}


class _KnownFormula(NamedTuple):
    """A formula that z3 knows."""

    number: int
    """Higher than those of its operands."""
    gates: int
    """Without those of its operands."""
    operands: list[int]
    """Their hashes."""
    body: str | None
    """In terms of its operands' names. An unknown has none."""
    formula: Formula

    @property
    def name(self) -> str:
        return f"t{self.number}"


class Session:
    """One z3 context. All its memory is freed with it."""

    def __init__(self) -> None:
        self._context = z3.Context()
        self._nodes: dict[int, _KnownFormula] = {}
        """By hash."""
        self._parameters: dict[int, list[Formula]] = {}
        """Likewise, the unknowns of each condition that z3 also knows as a function."""
        self._truths: dict[tuple[int, ...], bool] = {}
        self._question_start = 0
        self._send("(set-option :produce-models true)")

    @property
    def work(self) -> int:
        """All that z3 has done here, in its own units."""
        return int(re.findall(r"\d+", self._send("(get-info :rlimit)"))[0])

    @contextmanager
    def question(self, subject: Formula, constraints: list[Formula]) -> Iterator[str]:
        """Assume the constraints, and give the subject's name. After `TooHard` the session is of no more use."""
        if self.gates([subject, *constraints]) > MOST_GATES:
            raise TooHard
        self._question_start = self.work
        self._send(f"(set-option :rlimit {MOST_WORK})(push)")
        self.assume(*(self._nodes[constraint.hash()].name for constraint in constraints))
        yield self._nodes[subject.hash()].name
        self._send("(pop)")

    def gates(self, formulas: list[Formula]) -> int:
        """The size of their circuit. From now on z3 knows them."""
        if definitions := "".join(text for formula in formulas for text in self._definitions(formula)):
            self._send(definitions)
        return sum(node.gates for node in self._below(formulas))

    def holds(self, condition: Formula, values: Mapping[str, int]) -> bool:
        """Whether a condition that z3 knows is true for these values of its unknowns. That needs no circuit."""
        key = condition.hash()
        if key not in self._parameters:
            self._parameters[key] = self._define_function(condition)
        symbols = self._parameters[key]
        arguments = [values[symbol.args[0]] % (1 << symbol.size()) for symbol in symbols]
        if (key, *arguments) not in self._truths:
            numbers = " ".join(number(value, symbol.size()) for value, symbol in zip(arguments, symbols, strict=True))
            name = f"f{self._nodes[key].name}"
            answer = self._send(f"(simplify ({name} {numbers}))" if symbols else f"(simplify {name})")
            self._truths[key, *arguments] = answer.strip() == "true"
        return self._truths[key, *arguments]

    def assume(self, *facts: str) -> None:
        """Until the end of the question."""
        self._send("".join(f"(assert {fact})" for fact in facts))

    def can_hold(self, condition: str = "true") -> bool:
        left = MOST_WORK - (self.work - self._question_start)
        if left <= 0:
            raise TooHard
        answer = self._send(f"(set-option :rlimit {left})(check-sat-assuming ({condition}))").strip()
        if answer not in ("sat", "unsat"):
            raise TooHard
        return answer == "sat"

    def value(self, name: str) -> int:
        """In the solution that `can_hold` has just found."""
        answer = self._send(f"(eval {name} :completion true)").strip()
        if not answer.startswith("#"):  # A float that does not fit its integer has no value.
            raise TooHard
        return int("0" + answer[1:], 0)

    def _send(self, commands: str) -> str:
        try:
            return str(z3.Z3_eval_smtlib2_string(self._context.ref(), commands))
        except z3.Z3Exception as error:
            if re.search("canceled|resource limit", str(error)):
                raise TooHard from None
            raise

    def _definitions(self, formula: Formula) -> Iterator[str]:
        """Those of its parts that z3 does not know yet, operands first. A loop can nest them too deep to recurse."""
        pending = [formula]
        while pending:
            node = pending.pop()
            if node.hash() in self._nodes:
                continue
            parts = operands(node)
            if missing := [part for part in parts if part.hash() not in self._nodes]:
                pending += [node, *missing]
                continue
            name = f"t{len(self._nodes)}"
            keys = [part.hash() for part in parts]
            if node.op in ("BVS", "BoolS", "FPS"):
                body = None
                yield f"(declare-const {name} {_sort(node)})"
            else:
                body = _application(node, [self._nodes[key].name for key in keys])
                yield f"(define-const {name} {_sort(node)} {body})"
            self._nodes[node.hash()] = _KnownFormula(len(self._nodes), _own_gates(node, parts), keys, body, node)

    def _define_function(self, condition: Formula) -> list[Formula]:
        """Give its parameters. Within it, they and each `let` hide the constants of the same names."""
        nodes = sorted(self._below([condition]), key=lambda node: node.number)
        unknowns = [node for node in nodes if node.formula.op == "BVS"]
        parameters = "".join(f"({node.name} {_sort(node.formula)})" for node in unknowns)
        bindings = [f"(let (({node.name} {node.body})) " for node in nodes if node.body]
        name = nodes[-1].name
        self._send(f"(define-fun f{name} ({parameters}) Bool {''.join(bindings)}{name}{')' * len(bindings)})")
        return [node.formula for node in unknowns]

    def _below(self, formulas: Iterable[Formula]) -> Iterable[_KnownFormula]:
        """They and all their parts, once each."""
        pending = [formula.hash() for formula in formulas]
        nodes: dict[int, _KnownFormula] = {}
        while pending:
            if (key := pending.pop()) not in nodes:
                nodes[key] = self._nodes[key]
                pending += nodes[key].operands
        return nodes.values()


def number(value: int, bits: int) -> str:
    return f"(_ bv{value} {bits})"


def _own_gates(node: Formula, parts: list[Formula]) -> int:
    """Roughly. A product has an adder for each bit, and a shift by an unknown amount a row for each bit of that."""
    bits = max((part.size() for part in parts if not isinstance(part, claripy.ast.Bool)), default=1)
    if node.op in _WIRING:
        return 0
    if node.op in _SHIFTS:
        return bits * bits.bit_length() if parts[1].symbolic else 0
    if node.op == "__mul__" and not parts[-1].symbolic:
        return bits * int(parts[-1].concrete_value or 0).bit_count()
    if node.op in _PRODUCTS or node.op in _ROUNDED:
        return bits * bits
    return bits * max(len(parts) - 1, 1)


def _sort(node: Formula) -> str:
    if isinstance(node, claripy.ast.Bool):
        return "Bool"
    if isinstance(node, claripy.ast.FP):
        return f"(_ FloatingPoint {_FLOAT_FORMATS[node.size()]})"
    return f"(_ BitVec {node.size()})"


def _application(node: Formula, names: list[str]) -> str:
    op = node.op
    if op == "BVV":
        return number(*node.args)
    if op == "BoolV":
        return "true" if node.args[0] else "false"
    if op == "FPV":
        data = struct.pack(">f" if node.size() == 32 else ">d", node.args[0])
        return f"((_ to_fp {_FLOAT_FORMATS[node.size()]}) #x{data.hex()})"
    if op == "fpNEQ":
        return f"(not (fp.eq {names[0]} {names[1]}))"
    if op == "Reverse":
        pieces = (f"((_ extract {low + 7} {low}) {names[0]})" for low in range(0, node.size(), 8))
        return f"(concat {' '.join(pieces)})"
    return f"({_function(node)} {' '.join(names)})"


def _function(node: Formula) -> str:
    """With its rounding mode, if it has one. The two claripys name the conversions of floats differently."""
    op = node.op
    if op in _FUNCTIONS:
        return _FUNCTIONS[op]
    if op == "Extract":
        return f"(_ extract {node.args[0]} {node.args[1]})"
    if op in ("ZeroExt", "SignExt"):
        return f"(_ {op[:4].lower()}_extend {node.args[0]})"
    if op in _ROUNDED:
        return f"{_ROUNDED[op]} {_rounding(node)}"
    if op in ("fpToSBV", "fpToUBV"):
        return f"(_ fp.to_{op[4:].lower()} {node.size()}) {_rounding(node)}"
    if op in ("fpToFP", "fpToFp", "bvToFP", "fpToFPSigned"):
        return f"(_ to_fp {_FLOAT_FORMATS[node.size()]}) {_rounding(node)}"
    if op == "fpToFPUnsigned":
        return f"(_ to_fp_unsigned {_FLOAT_FORMATS[node.size()]}) {_rounding(node)}"
    raise TooHard


def _rounding(node: Formula) -> str:
    """Empty where bits are only taken for a float."""
    if hasattr(node, "smtlib"):  # angr 10 shows the mode of a conversion nowhere else.
        return next((word for word in node.smtlib(1).split() if word in _ROUNDING_MODES.values()), "")
    modes = (argument.name for argument in node.args if isinstance(argument, claripy.fp.RM))
    return next((_ROUNDING_MODES[mode] for mode in modes), "")
