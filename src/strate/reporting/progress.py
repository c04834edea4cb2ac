"""Live progress on a terminal: a line for each running model, with its batches, rows and time left."""

from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TaskID, TextColumn, TimeRemainingColumn
from rich.text import Text

from strate.execution.events import BatchesDone, Event, NodeFinished, NodeStarted
from strate.messages import counted


class _TimeLeft(TimeRemainingColumn):
    def render(self, task: Task) -> Text:
        return Text() if task.time_remaining is None else super().render(task).append(" left")


class LiveProgress:
    def __init__(self, stream: TextIO, node_count: int) -> None:
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[detail]}", markup=False),
            _TimeLeft(),
            console=Console(file=stream),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._node_count, self._finished = node_count, 0
        self._overall = self._progress.add_task("all nodes", total=node_count, detail="")
        self._tasks: dict[str, TaskID] = {}
        self._progress.start()

    def show(self, event: Event) -> None:
        if isinstance(event, NodeStarted):
            self._tasks[event.node.unique_id] = self._progress.add_task(event.node.label, total=None, detail="")
        elif isinstance(event, BatchesDone):
            detail = f"{event.done}/{event.total} batches, {counted(event.rows, 'row')}"
            task = self._tasks[event.node.unique_id]
            self._progress.update(
                task, completed=event.done, total=event.total, detail=detail, refresh=event.done == event.total
            )
        elif isinstance(event, NodeFinished):
            if (finished := self._tasks.pop(event.result.unique_id, None)) is not None:
                self._progress.remove_task(finished)
            self._finished += event.result.node.resource_type != "operation"
            self._progress.update(
                self._overall, completed=self._finished, detail=f"{self._finished}/{self._node_count}"
            )

    def print(self, line: str) -> None:
        self._progress.console.print(Text.from_ansi(line), soft_wrap=True)

    def stop(self) -> None:
        self._progress.stop()
