"""Name functions from the log and assert strings that they use."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from anefw import CodeImage, Function
from anefw_symbolic.functions.findings import Clue, FunctionName
from anefw_symbolic.index.shared_walks import leave_walks, walk_all
from anefw_symbolic.strings import CallSite, call_sites, mentions, string_at

_IDENTIFIER = re.compile(r"~?[A-Za-z_]\w{2,}")
_TAG = r"\n*(?:\[[^\]]*\][: ]*|[A-Z0-9]+: +|[#*>!=]+ *|\[)?"
_RETURN_TYPE = r"(?:[\w:<>,*& ]+ [*&]*(?=[\w:~]+\(.*\)[\w &]*$))?"
_METHOD = re.compile(rf"{_TAG}{_RETURN_TYPE}((?!std::)(?:[A-Za-z_]\w*::)+~?[A-Za-z_]\w*)(?=$|[(:,]|\s)")
_PREFIX = re.compile(rf"{_TAG}([A-Za-z_]\w+)(\(\):?|:(?=[ \n]|%d|%u))")
_COMPOUND = re.compile(r"[a-z0-9]_+[a-z]|[a-z][A-Z]")
# A message that starts with its function, like "%s: failed" and "[ane] Driver::%s():%d".
_FUNCTION_FORMAT = re.compile(rf"{_TAG}((?:\w+::)*)%s(?=\(\)|:|\(%d\)|\])")
_SOURCE_FILE = re.compile(r"[\w./+-]+\.(?:c|cc|cpp|cxx|h|hpp|m|mm)")
_ASSERTION = re.compile(r"^_*assert|^\W*assert(ion)?\b", re.IGNORECASE)

Assertions = dict[int | None, str]
"""The functions that report a failed assertion, each with the name or the message that shows it."""


def name_functions(
    image: CodeImage, functions: Sequence[Function], dead_ends: Collection[int] = ()
) -> Iterator[Function | FunctionName]:
    """The functions, renamed where one name is theirs alone, and every name that their strings suggest."""
    if all(function.named_by for function in functions):
        yield from functions
        return
    walks = walk_all(image, functions, dead_ends)
    leave_walks(image, walks, dead_ends)
    texts = {
        walk.function.address: [text for _, target in mentions(image, walk) if (text := string_at(image, target))]
        for walk in walks
    }
    labels = [*image.imports.items(), *((function.address, function.name) for function in functions)]
    # A function that only prints what it is told about an assertion, unlike one that asserts things itself.
    labels += [(address, text) for address, own in texts.items() for text in own if len(own) <= 2 and "%s" in text]
    assertions: Assertions = {address: label for address, label in labels if _ASSERTION.search(label)}
    clues = {
        walk.function.address: _clues(image, texts[walk.function.address], call_sites(image, walk), assertions)
        for walk in walks
    }
    users: dict[str, list[int]] = defaultdict(list)
    for address, names in clues.items():
        for name in names:
            users[name].append(address)
    taken = {symbol.name for symbol in image.symbols}
    for function in functions:
        if function.named_by:
            yield function
            continue
        names = clues[function.address]
        own = [name for name in names if len(users[name]) == 1 and name not in taken]
        chosen = own[0] if len(own) == 1 else None
        yield replace(function, name=chosen, named_by="string", evidence="inferred") if chosen else function
        for name, (clue, string) in names.items():
            yield FunctionName(
                evidence="inferred",
                address=function.address,
                name=name,
                chosen=name == chosen,
                clue=clue,
                string=string,
                rivals=tuple(other for other in names if other != name),
                also_used_by=len(users[name]) - 1,
            )


def _clues(
    image: CodeImage, texts: list[str], calls: list[CallSite], assertions: Assertions
) -> dict[str, tuple[Clue, str]]:
    found: dict[str, tuple[Clue, str]] = {}
    for text in texts:
        if method := _METHOD.match(text):
            found.setdefault(method[1], ("method", text))
        elif (prefix := _PREFIX.match(text)) and (prefix[2][0] == "(" or _COMPOUND.search(prefix[1])):
            found.setdefault(prefix[1], ("prefix", text))
    for call in calls:
        if not call.registers and not call.stored:
            continue
        for name, text in _passed_names(image, call, assertions):
            found.setdefault(name, ("__func__", text))
    # `__func__` leaves out the class that another string may give.
    qualified = {name.rpartition("::")[2] for name in found if "::" in name}
    return {name: support for name, support in found.items() if name not in qualified}


def _passed_names(image: CodeImage, call: CallSite, assertions: Assertions) -> Iterator[tuple[str, str]]:
    """Bare words that go to a log format which starts with a function, or to an assertion."""
    in_registers = {n: text for n, address in call.registers.items() if (text := string_at(image, address))}
    on_stack = [text for address in call.stored if (text := string_at(image, address))]
    texts = [*in_registers.values(), *on_stack]
    for number, text in in_registers.items():
        if form := _FUNCTION_FORMAT.match(text):
            following = [in_registers[number + 1]] if number + 1 in in_registers else on_stack
            yield from ((form[1] + word, text) for word in following if _IDENTIFIER.fullmatch(word))
    if support := next(filter(_SOURCE_FILE.fullmatch, texts), assertions.get(call.callee)):
        words = [word for word in texts if _IDENTIFIER.fullmatch(word) and not word.isupper()]
        # The asserted expression may be a bare word too.
        yield from ((word, support) for word in [word for word in words if _COMPOUND.search(word)] or words)
