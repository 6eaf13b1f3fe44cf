"""Find which analyzers can run, and order those of a batch by what they require."""

import hashlib
import json
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from anefw.environment import Environment, Plugin
from anefw.errors import UsageError, describe_failure
from anefw.kb.store import RunRow, Store
from anefw.kb.tables import table_for
from anefw.kb.views import VIEWS
from anefw.model.contracts import Analyzer, Producer
from anefw.model.findings import Lint
from anefw.pipeline.choice import Choice, Options
from anefw.spec import Specs


class Step(NamedTuple):
    """An analyzer as this batch runs it."""

    plugin: str
    plugin_version: str
    analyzer: Producer
    options: dict[str, Any]
    needs: tuple[str, ...]
    """The analyzers that produce what it requires."""
    spec_files: list[str]
    """Hashes of the chip facts that it reads beyond its generation's spec, and the versions of plugins it uses."""

    def run_row(self, image: str | None, generation: str, specs: Specs, needed_keys: list[str]) -> RunRow:
        analyzer, options = self.analyzer, json.dumps(self.options, sort_keys=True, default=str)
        depends_on = (
            self.plugin_version,
            analyzer.version,
            options,
            specs.digest(generation),
            self.spec_files,
            needed_keys,
        )
        key = hashlib.sha256(repr(depends_on).encode()).hexdigest()[:32]
        return RunRow(image, generation, self.plugin, analyzer.name, analyzer.version, options, key)


def make_plan(environment: Environment, choice: Choice, earlier: Options) -> dict[str, Step]:
    """Steps by analyzer name, each after those that it needs.

    `only` brings in what the chosen need, and `skip` drops what needs the skipped.
    """
    usable = usable_analyzers(environment)
    needs = {name: _producers(analyzer, usable) for name, (_, analyzer) in usable.items()}
    order = list(TopologicalSorter(needs).static_order())
    chosen = set(usable if choice.only is None else choice.only)
    for name in reversed(order):
        chosen.update(needs[name] if name in chosen else ())
    dropped = set(choice.skip)
    steps = {}
    for name in order:
        if name in dropped or dropped.intersection(needs[name]):
            dropped.add(name)
        elif name in chosen:
            plugin, analyzer = usable[name]
            options = choice.options_of(analyzer, earlier)
            facts = [hashlib.sha256(path.read_bytes()).hexdigest() for path in analyzer.spec_files(environment.specs)]
            facts += [owner.version() for hook in analyzer.uses_hooks for owner, _ in environment.registered(hook)]
            steps[name] = Step(plugin.name, plugin.version(), analyzer, options, needs[name], facts)
    return steps


def check_effect(environment: Environment, choice: Choice) -> None:
    """Refuse an `only` or an option that the rest of the request cancels."""
    usable, steps = usable_analyzers(environment).keys(), make_plan(environment, choice, {}).keys()
    for name, analyzers in choice.asked.items():
        if analyzers & usable and not analyzers & steps:
            raise UsageError(f"--only {name} cannot take effect: --skip leaves it out, or what it needs")
    if idle := (choice.options.keys() & usable) - steps:
        raise UsageError(f"the options of {min(idle)} cannot take effect: --only or --skip leaves it out")


def usable_analyzers(environment: Environment) -> dict[str, tuple[Plugin, Producer]]:
    """An analyzer whose declarations are at fault costs its plugin, as a failed import does."""
    owners: dict[str, object] = {**dict.fromkeys((*VIEWS, "findings"), "the core"), Lint.view: Lint}
    usable: dict[str, tuple[Plugin, Producer]] = {}
    for plugin, analyzer in environment.analyzers:
        try:
            if analyzer.name in usable:
                raise UsageError(f"the {usable[analyzer.name][0].name} plugin has an analyzer of this name")
            claims = [(table_for(kind).view, kind) for kind in (*analyzer.produces, *analyzer.requires)]
            for view, owner in (*claims, *((view, analyzer.name) for view in analyzer.views)):
                if owners.setdefault(view, owner) != owner:
                    raise UsageError(f"the view name {view!r} is taken")
        except Exception as error:
            plugin.error = f"analyzer {analyzer.name}: {describe_failure(error)}"
        else:
            usable[analyzer.name] = plugin, analyzer
    while True:
        usable = {name: (plugin, analyzer) for name, (plugin, analyzer) in usable.items() if not plugin.error}
        if not _blame_unmet(usable):
            return usable


def _blame_unmet(usable: dict[str, tuple[Plugin, Producer]]) -> bool:
    for plugin, analyzer in usable.values():
        produced = {kind for name in _producers(analyzer, usable) for kind in usable[name][1].produces}
        if unmet := [kind.__name__ for kind in analyzer.requires if kind not in produced]:
            plugin.error = f"analyzer {analyzer.name} requires {unmet[0]}, which no analyzer produces before it"
            return True
    try:
        TopologicalSorter({name: _producers(analyzer, usable) for name, (_, analyzer) in usable.items()}).prepare()
    except CycleError as error:
        for name in error.args[1]:
            usable[name][0].error = f"analyzers require each other in a circle: {' > '.join(error.args[1])}"
        return True
    return False


def declare_analyzers(environment: Environment, store: Store) -> None:
    """Give every analyzer its tables and views, chosen or not, so that each view can always be queried."""
    analyzers = usable_analyzers(environment).values()
    # A view may build on any plugin's tables, so those come first.
    for with_views in (False, True):
        for plugin, analyzer in analyzers:
            try:
                tables = [table_for(kind) for kind in analyzer.produces]
                store.declare(tables, analyzer.views if with_views else {}, analyzer.column_formats)
            except UsageError as error:
                plugin.error = f"analyzer {analyzer.name}: {error}"
    store.commit()  # Readers find every view before the first job starts.


def _producers(analyzer: Producer, usable: dict[str, tuple[Plugin, Producer]]) -> tuple[str, ...]:
    return tuple(
        name
        for name, (_, other) in usable.items()
        if other is not analyzer
        and (isinstance(other, Analyzer) or not isinstance(analyzer, Analyzer))  # Corpus analyzers run last.
        and set(other.produces) & set(analyzer.requires)
    )
