"""The plugins and specs that a command or a script works with."""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from anefw import hookspecs
from anefw.errors import UsageError, describe_failure
from anefw.model.compilers import ModelCompiler
from anefw.model.contracts import Analyzer, CorpusAnalyzer, Differ, Loader, Query, Writer
from anefw.model.exporters import Exporter
from anefw.model.listings import CodeLister
from anefw.model.model_formats import ModelFormat
from anefw.paths import Paths, as_paths
from anefw.spec import Specs
from anefw.version import __version__

if TYPE_CHECKING:
    import click

    from anefw.model.devices import Device, Stub

_BASE_CLASSES: dict[str, type] = {
    "anefw_loaders": Loader,
    "anefw_writers": Writer,
    "anefw_model_formats": ModelFormat,
    "anefw_model_compilers": ModelCompiler,
    "anefw_analyzers": Analyzer,
    "anefw_corpus_analyzers": CorpusAnalyzer,
    "anefw_differs": Differ,
    "anefw_code_listers": CodeLister,
    "anefw_exporters": Exporter,
}


def _all_of(kind: type) -> Callable[[Any], bool]:
    return lambda items: isinstance(items, tuple | list) and all(isinstance(item, kind) for item in items)


def _is_text_by_name(mapping: Any) -> bool:
    return isinstance(mapping, Mapping) and _all_of(str)((*mapping, *mapping.values()))


_DECLARATIONS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(("name", "format", "description"), ("text", lambda value: isinstance(value, str))),
    "version": ("a whole number", lambda value: isinstance(value, int) and abs(value) < 1 << 63),
    "suffixes": ("a tuple of text", _all_of(str)),
    **dict.fromkeys(("produces", "requires", "optional"), ("a tuple of classes", _all_of(type))),
    **dict.fromkeys(("views", "column_formats"), ("a mapping from names to text", _is_text_by_name)),
    "queries": ("a tuple of anefw.Query", _all_of(Query)),
}


@dataclass
class Plugin:
    name: str
    origin: str
    """Its module or its file."""
    version: Callable[[], str] = field(repr=False)
    """The version of its distribution, or a hash of its files."""
    error: str | None = None
    """Why it could not be loaded. It then registers nothing further, and the rest carry on."""


def _from_hook(hook: str) -> cached_property[Any]:
    """An attribute with what the plugins register for a hook. They are asked when it is first read."""
    return cached_property(lambda environment: environment.registered(hook))


class Environment:
    """The installed plugins and the bundled specs, with those of the given folders."""

    loaders: cached_property[list[tuple[Plugin, Loader]]] = _from_hook("anefw_loaders")
    writers: cached_property[list[tuple[Plugin, Writer]]] = _from_hook("anefw_writers")
    differs: cached_property[list[tuple[Plugin, Differ]]] = _from_hook("anefw_differs")
    code_listers: cached_property[list[tuple[Plugin, CodeLister]]] = _from_hook("anefw_code_listers")
    devices: cached_property[list[tuple[Plugin, type[Device]]]] = _from_hook("anefw_devices")
    stubs: cached_property[list[tuple[Plugin, Stub]]] = _from_hook("anefw_stubs")
    exporters: cached_property[list[tuple[Plugin, Exporter]]] = _from_hook("anefw_exporters")
    commands: cached_property[list[tuple[Plugin, click.Command]]] = _from_hook("anefw_commands")

    def __init__(self, plugin_dirs: Paths = (), spec_dirs: Paths = ()) -> None:
        self.plugin_dirs = [folder.absolute() for folder in as_paths(plugin_dirs)]
        self.user_spec_dirs = as_paths(spec_dirs)
        self._hidden_specs: tuple[str, ...] = ()
        self._manager = pluggy.PluginManager("anefw")
        self._manager.add_hookspecs(hookspecs)
        self.plugins: dict[str, Plugin] = {}
        entry_points = importlib.metadata.entry_points(group=hookspecs.ENTRY_POINT_GROUP)
        for entry in sorted(entry_points, key=lambda entry: entry.name):
            self._register(Plugin(entry.name, entry.value, partial(_distribution_version, entry)), entry.load)
        for path in (path for folder in self.plugin_dirs for path in _plugin_files(folder)):
            plugin = Plugin(path.stem.removeprefix("anefw_"), str(path), partial(_files_digest, path))
            self._register(plugin, partial(_import_path, path))

    def __reduce__(self) -> tuple[Any, ...]:
        return Environment, (self.plugin_dirs, self.user_spec_dirs), {"_hidden_specs": self._hidden_specs}

    def without_spec(self, generation: str) -> Environment:
        """The same plugins and specs, but with no spec for this generation."""
        other = Environment(self.plugin_dirs, self.user_spec_dirs)
        other._hidden_specs = (*self._hidden_specs, generation)
        return other

    @cached_property
    def spec_dirs(self) -> list[Path]:
        """The plugins' folders of specs, then the user's."""
        return [*(folder for _, folder in self.registered("anefw_specs")), *self.user_spec_dirs]

    @cached_property
    def specs(self) -> Specs:
        return reduce(Specs.without, self._hidden_specs, Specs(self.spec_dirs))

    @cached_property
    def model_formats(self) -> dict[str, ModelFormat]:
        """By suffix. Of two that claim one, the later plugin's is used."""
        return {suffix: one for _, one in self.registered("anefw_model_formats") for suffix in one.suffixes}

    @cached_property
    def analyzers(self) -> list[tuple[Plugin, Analyzer | CorpusAnalyzer]]:
        return self.registered("anefw_analyzers") + self.registered("anefw_corpus_analyzers")

    def versions(self) -> dict[str, str]:
        """All that findings depend on, by name. Workers whose versions differ would give other findings."""
        plugins = {f"plugin {name}": plugin.version() for name, plugin in self.plugins.items()}
        return {
            "anefw": __version__,
            **plugins,
            **{f"spec {name}": digest for name, digest in self.specs.file_digests()},
        }

    def registered(self, hook: str) -> list[tuple[Plugin, Any]]:
        """Call one hook of each plugin in turn, so that one plugin's fault costs only that plugin."""
        found: list[tuple[Plugin, Any]] = []
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            plugin = self.plugins[implementation.plugin_name]
            try:
                with redirect_stdout(sys.stderr):
                    items = list(implementation.function())
                for item in items:
                    _check_item(hook, item)
            except (Exception, SystemExit) as error:
                plugin.error = f"{hook}: {describe_failure(error)}"
            else:
                found += [(plugin, item) for item in items]
        return found

    def _register(self, plugin: Plugin, load: Callable[[], object]) -> None:
        if plugin.name in self.plugins:
            plugin.error = f"the name {plugin.name!r} is taken by {self.plugins[plugin.name].origin}"
            self.plugins[plugin.origin] = plugin
            return
        self.plugins[plugin.name] = plugin
        try:
            with redirect_stdout(sys.stderr):  # What a plugin prints is not the command's data.
                self._manager.register(load(), plugin.name)
            self._manager.check_pending()
        except (Exception, SystemExit) as error:
            plugin.error = describe_failure(error)
            if self._manager.has_plugin(plugin.name):
                self._manager.unregister(name=plugin.name)


def _check_item(hook: str, item: Any) -> None:
    base = _BASE_CLASSES.get(hook, object)
    if base is not object and isinstance(item, type) and issubclass(item, base):
        raise UsageError(f"it gives the class {item.__name__}; give an instance of it: {item.__name__}()")
    if not isinstance(item, base):
        raise UsageError(f"{item!r} is not an instance of anefw.{base.__name__}")
    for attribute in (name for parent in base.__mro__ for name in vars(parent).get("__annotations__", {})):
        if not hasattr(item, attribute):
            raise UsageError(f"{type(item).__name__} has no `{attribute}`")
        if attribute in _DECLARATIONS and not _DECLARATIONS[attribute][1](getattr(item, attribute)):
            raise UsageError(f"{type(item).__name__}.{attribute} must be {_DECLARATIONS[attribute][0]}")


def _distribution_version(entry: importlib.metadata.EntryPoint) -> str:
    return entry.dist.version if entry.dist else ""


def _plugin_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder of plugins")
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith((".", "_")) and (path.suffix == ".py" or (path / "__init__.py").is_file())
    )


def _files_digest(path: Path) -> str:
    files = sorted(path.rglob("[!.]*.py")) if path.is_dir() else [path]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _import_path(path: Path) -> ModuleType:
    # A name of its own keeps a plugin called `json` from hiding the real one.
    name = f"anefw_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path / "__init__.py" if path.is_dir() else path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
