"""What a model's query would cost. Where the warehouse bills, only dry runs and EXPLAIN are used."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from strate.backends.client import Estimate, Fault, WarehouseError
from strate.planning.windows import consecutive
from strate.project.nodes import Node
from strate.running.ledger.survey import Survey
from strate.running.rendering import Rendering
from strate.running.run import Run


class Cost(msgspec.Struct):
    rows: int | None = None
    bytes: int | None = None
    """With the minimum charge, where there is one."""
    partitions: int | None = None
    price: float | None = None


@contextmanager
def unless_unbuilt() -> Iterator[None]:
    """An input that does not exist yet leaves the figure unknown."""
    try:
        yield
    except WarehouseError as error:
        if error.fault is not Fault.MISSING:
            raise


def model_costs(run: Run, node: Node, rows: int | None) -> tuple[Cost, Cost | None]:
    """Of this run, and of a full refresh if that is another thing. Rows are the inputs', whatever the SQL filters."""
    if not run.warehouse.capabilities.bills:
        return Cost(rows), None
    with unless_unbuilt():
        cost = _priced(run, node, [(run.session.estimate(Rendering(run, node).sql()), 1)], 1)
        if node.materialized != "incremental":
            return cost, None
        whole = Rendering(run, node, members={"is_incremental": lambda: False}).sql()
        return cost, _priced(run, node, [(run.session.estimate(whole), 1)], 1)
    return Cost(), None


def batch_cost(survey: Survey, numbers: Sequence[int], statements: int, rows: int | None) -> Cost:
    """One dry run for each stretch of batches, and one of an empty window for what every statement reads again."""
    run, stretches = survey.run, consecutive(numbers)
    if not run.warehouse.capabilities.bills:
        return Cost(rows)

    def estimate(batches: range) -> Estimate:
        return run.session.estimate(survey.template.sql(batches, incremental=survey.history is not None))

    with unless_unbuilt():
        parts = [(estimate(stretch), 1) for stretch in stretches]
        if repeats := statements - len(stretches):
            parts.append((estimate(range(numbers[0], numbers[0])), repeats))
        return _priced(run, survey.node, parts, statements)
    return Cost()


def _priced(run: Run, node: Node, parts: Sequence[tuple[Estimate, int]], statements: int) -> Cost:
    def total(field: str) -> int | None:
        amounts = [(getattr(estimate, field), times) for estimate, times in parts]
        return None if any(amount is None for amount, _ in amounts) else sum(a * times for a, times in amounts)

    cost = Cost(bytes=total("bytes"), partitions=total("partitions"))
    if run.warehouse.capabilities.tariff and cost.bytes is not None:
        list_price, least = run.warehouse.capabilities.tariff
        cost.bytes = max(cost.bytes, least * statements * max(1, len(node.depends_on)))
        price = list_price if run.options.price_per_tib is None else run.options.price_per_tib
        cost.price = cost.bytes / 2**40 * price
    return cost
