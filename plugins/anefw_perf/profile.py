"""Show a program's cost."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING

from anefw.cli import print_json, print_lines, print_rows
from anefw_perf.chips import Chip
from anefw_perf.findings import Advice, ProgramCost, TaskCost
from anefw_perf.systems import SYSTEMS, with_system

if TYPE_CHECKING:
    from anefw.graph import Layer

_COLUMNS = ("task", "kind", "macs", "bytes_moved", "padding_bytes", "cores", "lanes", "time_us", "bound")
_MOST_SHOWN = 40


def show(chip: Chip, tasks: Sequence[TaskCost], total: ProgramCost, advice: Sequence[Advice], form: str) -> None:
    figures = chip.figures.given() if chip.figures else {}
    if form == "json":
        sourced = {
            name: {key: getattr(f, key) for key in ("value", "evidence", "source")} for name, f in figures.items()
        }
        lists = {"tasks": list(map(vars, tasks)), "advice": list(map(vars, advice))}
        print_json({"program": asdict(total), "figures": sourced, **lists})
        return
    if form == "csv":
        columns = [field.name for field in fields(TaskCost)]
        print_rows(columns, ([getattr(task, column) for column in columns] for task in tasks), form)
        return
    costliest = sorted(tasks, key=lambda task: -(task.time_us or task.bytes_moved or 0))[:_MOST_SHOWN]
    shown = [vars(task) for task in sorted(costliest, key=lambda task: task.task)]
    rows = [[float(f"{v:.3g}") if isinstance(v, float) else v for v in map(task.get, _COLUMNS)] for task in shown]
    print_rows(_COLUMNS, rows)
    if len(tasks) > _MOST_SHOWN:
        print(f"These are the {_MOST_SHOWN} costliest of {len(tasks)} tasks; --format csv gives all.")
    print_lines(f"task {task['task']}: not modelled: {task['not_modelled']}" for task in shown if task["not_modelled"])
    counts = f"{total.macs} multiply-adds; {total.bytes_moved} bytes moved, {total.padding_bytes} of them padding"
    lines = ["", *_system(total), counts, _time(total)]
    if advice:
        lines += ["", *map(_advice, advice)]
    print_lines(lines)


def show_layers(layers: Sequence["Layer"], tasks: Sequence[TaskCost], total: ProgramCost, form: str) -> None:
    """The tasks that only move data are summed in a last row."""
    in_layers = {task for layer in layers for task in layer.tasks}
    groups = [(layer.name, layer.kind, layer.tasks) for layer in layers]
    groups += [
        ("(moves)", "copy", moves) for moves in [tuple(t.task for t in tasks if t.task not in in_layers)] if moves
    ]
    rows = []
    for name, kind, own in groups:
        macs, moved, time = (
            sum(getattr(tasks[task], key) or 0 for task in own) for key in ("macs", "bytes_moved", "time_us")
        )
        rows.append([name, kind, len(own), macs, moved, float(f"{time:.3g}") if total.time_us else None])
    print_rows(("layer", "kind", "tasks", "macs", "bytes_moved", "time_us"), rows, form)
    if form == "table":
        print_lines(["", *_system(total), _time(total)])


def _system(total: ProgramCost) -> list[str]:
    return [f"times are for {SYSTEMS[total.system]}; --system chooses another"] if total.system else []


def _time(total: ProgramCost) -> str:
    if total.time_us is not None:
        launch = f"{total.launch_us:g} us of it the launch"
        return f"estimated time on {total.chip}: {total.time_us:.0f} us, {launch}; bound by {total.bound}"
    if total.unknown_tasks:
        return f"no time: {total.unknown_tasks} of the tasks are not understood"
    chip = with_system(total.chip, total.system)
    return f"no time: there are no figures for {chip}; give them in a performance.yaml with --spec-dir"


def _advice(advice: Advice) -> str:
    others = f" and {advice.tasks - 1} more" if advice.tasks > 1 else ""
    saving = f" (saves {advice.saving_us:.3g} us)" if advice.saving_us and advice.task is not None else ""
    return f"advice: {'' if advice.task is None else f'task {advice.task}{others}: '}{advice.message}{saving}"
