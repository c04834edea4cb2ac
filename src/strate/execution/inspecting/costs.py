"""What a model's query would cost. Where the warehouse bills, only dry runs and EXPLAIN are used."""

from collections.abc import Sequence

import msgspec

from strate.backends.client import Estimate, unless_missing
from strate.compiling.compiler import Rendering
from strate.execution.microbatch.model import BatchedModel
from strate.execution.microbatch.queries import BatchQueries
from strate.execution.microbatch.scanning import is_always_summed
from strate.execution.task import NodeTask
from strate.planning.windows import consecutive
from strate.project.nodes import Node


class Cost(msgspec.Struct):
    rows: int | None = None
    bytes: int | None = None
    """With the minimum charge, where there is one."""
    partitions: int | None = None
    price: float | None = None


class Estimator(msgspec.Struct, frozen=True):
    """For a warehouse that bills."""

    task: NodeTask
    price_per_tib: float | None

    def of_model(self) -> tuple[Cost, Cost | None]:
        """Of this run, and of a full refresh if that is another thing."""
        compiler, node, estimate = self.task.compiler, self.task.node, self.task.warehouse.connection.estimate
        if node.is_python_model:
            return Cost(), None
        with unless_missing():
            cost = self._priced([(estimate(Rendering(compiler, node).sql()), 1)], 1)
            if node.materialized != "incremental":
                return cost, None
            whole = Rendering(compiler, node, members={"is_incremental": lambda: False}).sql()
            return cost, self._priced([(estimate(whole), 1)], 1)
        return Cost(), None

    def of_batches(self, queries: BatchQueries, numbers: Sequence[int], statements: int, *, incremental: bool) -> Cost:
        """One dry run for each stretch of batches, and one of an empty window for what every statement reads again."""

        def estimate(batches: range) -> Estimate:
            return self.task.warehouse.connection.estimate(queries.plain_sql(batches, incremental=incremental))

        with unless_missing():
            parts = [(estimate(stretch), 1) for stretch in consecutive(numbers)]
            if repeats := statements - len(parts):
                parts.append((estimate(range(numbers[0], numbers[0])), repeats))
            return self._priced(parts, statements)
        return Cost()

    def of_watching(self, model: BatchedModel, inputs: Sequence[Node]) -> Cost:
        """A count of each filtered input and of the table. An input with several readers is counted for each."""
        schedule = model.schedule
        window = schedule.calendar.window(schedule.watched(self.task.request.now))
        with unless_missing():
            queries = [model.own_rows(model.table).count_query(window)]
            for parent in inputs:
                timeline, read = (
                    self.task.inputs.timeline(schedule, parent),
                    window.widened(schedule.settings.margins(parent.label)),
                )
                queries.append(timeline.count_query(read, "*" if is_always_summed(model, parent) else "count(*)"))
            return self.of_queries(queries)
        return Cost()

    def of_queries(self, queries: Sequence[str]) -> Cost:
        return self._priced([(self.task.warehouse.connection.estimate(query), 1) for query in queries], len(queries))

    def _priced(self, parts: Sequence[tuple[Estimate, int]], statements: int) -> Cost:
        def total(field: str) -> int | None:
            amounts = [(getattr(estimate, field), times) for estimate, times in parts]
            return None if any(amount is None for amount, _ in amounts) else sum(a * times for a, times in amounts)

        cost = Cost(bytes=total("bytes"), partitions=total("partitions"))
        if (tariff := self.task.warehouse.backend.capabilities.tariff) and cost.bytes is not None:
            list_price, least = tariff
            cost.bytes = max(cost.bytes, least * statements * max(1, len(self.task.node.depends_on)))
            cost.price = cost.bytes / 2**40 * (list_price if self.price_per_tib is None else self.price_per_tib)
        return cost
