"""`source freshness`: how long ago each source was last loaded."""

from datetime import date, timedelta
from typing import Any

from strate.compiling.compiler import Rendering
from strate.errors import StrateError
from strate.execution.events import Status
from strate.execution.task import NodeTask
from strate.project.nodes import Node
from strate.project.values import aware

_NEVER = date(1, 1, 1)


def has_freshness(node: Node) -> bool:
    limits = node.details["freshness"] or {}
    return any(limits.get(key, {}).get("count") is not None for key in ("warn_after", "error_after"))


def build(task: NodeTask) -> None:
    task.warehouse.transaction.run(lambda: _check_freshness(task))


def _check_freshness(task: NodeTask) -> None:
    node, result, request = task.node, task.result, task.request
    rendering, criteria = Rendering(task.compiler, node), node.details["freshness"]
    scope = rendering.scope
    if query := node.details["loaded_at_query"]:
        answer = scope.call("collect_freshness_custom_sql", node.file, rendering.this, scope.render(query, node.file))
    elif field := node.details["loaded_at_field"]:
        row_filter = criteria["filter"] and scope.render(criteria["filter"], node.file)
        answer = scope.call("collect_freshness", node.file, rendering.this, field, row_filter)
    else:
        raise StrateError(
            f"{node.label} has freshness limits but no loaded_at_field.", hint="Set it, or loaded_at_query."
        )
    newest, now = answer["table"].rows[0]
    if not isinstance(newest, date | None):
        raise StrateError(
            f"The load time of {node.label} is '{newest}'.", hint="loaded_at_field must be a date or a timestamp."
        )
    loaded_at, asked_at = aware(newest or _NEVER), request.now if request.has_fixed_clock else aware(now)
    age = asked_at - loaded_at

    def exceeds(limit: dict[str, Any]) -> bool:
        return limit["count"] is not None and age > timedelta(**{f"{limit['period']}s": limit["count"]})

    is_late = exceeds(criteria["warn_after"])
    result.status = Status.ERROR if exceeds(criteria["error_after"]) else Status.WARN if is_late else Status.PASS
    result.message = f"last loaded {timedelta(seconds=int(age.total_seconds()))} ago" if newest else "has no rows"
    result.freshness = {
        "max_loaded_at": loaded_at.isoformat(),
        "snapshotted_at": asked_at.isoformat(),
        "max_loaded_at_time_ago_in_s": age.total_seconds(),
        "criteria": criteria,
    }
