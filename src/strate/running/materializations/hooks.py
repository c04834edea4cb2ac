"""A node's pre-hooks and post-hooks."""

from collections.abc import Callable

from strate.backends.client import Returned, WarehouseError
from strate.running.rendering import Rendering


def run_hooks(rendering: Rendering, key: str, *, in_transaction: bool) -> None:
    node = rendering.node
    for hook in node.config[key]:
        if bool(hook["transaction"]) == in_transaction:
            sql = rendering.scope.render(hook["sql"], node.file)
            try:
                rendering.run.session.run_for_template(sql, fetch=False, begin=False, limit=None)
            except WarehouseError as error:
                error.cause = f"A {key} failed. {error.cause}"
                raise


def between_hooks(
    rendering: Rendering, work: Callable[[], Returned], *, before: bool = True, after: bool = True
) -> Returned:
    """Do the work and its hooks as one transaction, where the warehouse can."""
    keys = [
        key for key, wanted in (("pre-hook", before), ("post-hook", after)) if wanted and rendering.node.config[key]
    ]

    def hooks(key: str, in_transaction: bool) -> None:
        if key in keys:
            run_hooks(rendering, key, in_transaction=in_transaction)

    def transaction() -> Returned:
        hooks("pre-hook", True)
        outcome = work()
        hooks("post-hook", True)
        return outcome

    hooks("pre-hook", False)
    # A hook may commit or act outside the warehouse, so work with hooks is never repeated.
    outcome = rendering.run.session.atomically(transaction, repeat=not keys)
    hooks("post-hook", False)
    return outcome
