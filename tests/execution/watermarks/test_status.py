"""`status`, its page and `plan` show the mark, the last run and what waits."""

import json

from tests.execution.watermarks.orders import LIFETIME, ORDERS, PLAIN, add, incremental, since, start


def models(project, command):
    return {model["name"]: model for model in json.loads(project.run(f"{command} --output json").stdout)["models"]}


def test_the_mark_and_what_waits(project):
    start(project, m=incremental(PLAIN, unique_key="id"), summed=incremental(LIFETIME, unique_key="customer"))
    add(project, 50, "2024-01-05")
    assert models(project, "status")["m"]["watermark"]["waiting_rows"] == 0
    for command in ("status --scan", "plan"):
        found = models(project, command)
        assert [found[name]["watermark"]["waiting_rows"] for name in ("m", "summed")] == [1, 1]
    project.run("run --as-of 2024-01-10T12:00")
    mark = models(project, "status")["m"]["watermark"]
    assert (mark["filters"], mark["value"]) == (["raw.orders.updated_at"], "2024-01-10 06:00:00")
    assert (mark["waiting_rows"], mark["waiting_from"]) == (1, "2024-01-05 00:00:00")
    texts = project.run("status --html page.html").stdout, project.read("page.html"), project.run("plan").stdout
    for text in texts:
        for part in ("up to 2024-01-10 06:00:00", "Last run: 2024-01-10 12:00", "--repair --select m+", "cannot load"):
            assert part in text


def test_what_is_not_watched_and_why(project):
    start(
        project,
        always=incremental(f"select * from {ORDERS}", unique_key="id"),
        off=incremental(PLAIN, meta={"strate": {"watch": False}}),
        odd=incremental(f"select * from {ORDERS}" + since("id % 2 = 0"), unique_key="id"),
    )
    project.write({"models/unbuilt.sql": incremental(PLAIN)})
    reasons = {name: model["unwatched_because"] for name, model in models(project, "status").items()}
    assert "same query" in reasons["always"] and "watch is off" in reasons["off"]
    assert "no filter" in reasons["odd"] and "not built" in reasons["unbuilt"]
    assert project.run("status").stdout.count("Not watched: ") == 4
