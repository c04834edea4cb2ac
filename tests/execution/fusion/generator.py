"""Random models and data for comparing fused runs with unfused ones. Every query gives the columns id, k, v and t."""

import random
import re
from datetime import datetime, timedelta

START = datetime(2024, 3, 27)
# The week in which Paris moves its clocks, with the end of a month in it.
WINDOW = "--event-time-start 2024-03-29 --event-time-end 2024-04-03"
SOURCES = """
sources:
  - name: raw
    schema: "{{ var('raw', 'raw') }}"
    tables: [{name: a, config: {event_time: t}}, {name: b, config: {event_time: t}}, {name: d}]
"""
SETTINGS = [
    {},
    {},
    {"timezone": "Europe/Paris"},
    {"max_fused_batches": 2},
    {"input_windows": {"raw.a": {"before": "7 hours"}}},
    {"input_windows": {"raw.a": {"before": "2 days", "after": "1 day"}, "raw.b": {"after": "90 minutes"}}},
    {"input_windows": {"raw.b": {"before": "1 day"}}, "timezone": "Europe/Paris"},
]


def rows(chance: random.Random, count: int, time_type: str = "timestamp") -> str:
    """VALUES with NULLs, times on the boundaries, an empty day and keys that span days."""
    days = chance.sample(range(9), 8)
    hours = [0, 0, 22, 23, 24 - 1e-6, *range(1, 22, 4)]

    def row(number):
        moment = START + timedelta(days=chance.choice(days), hours=chance.choice(hours))
        time = "cast(null as timestamp)" if chance.random() < 0.05 else f"timestamp '{moment}'"
        return f"({number}, {chance.choice([1, 2, 3, 4, 'null'])}, {chance.choice([0, 1, 2, 3, 'null'])}, {time})"

    values = ", ".join(map(row, range(count)))
    return f"select id, k, v, cast(t as {time_type}) as t from (values {values}) as given(id, k, v, t)"


def model(sql: str, settings: dict, size: str = "day") -> str:
    for mark, name in {"A": "a", "B": "b", "D": "d"}.items():
        sql = re.sub(rf"\b{mark}\b", f"{{{{ source('raw', '{name}') }}}}", sql)
    sql = sql.replace("EPHEMERAL", "{{ ref('passing') }}")
    windows = {name: window for name, window in settings.get("input_windows", {}).items() if f"'{name[-1]}')" in sql}
    meta = {"strate": settings | {"input_windows": windows}}
    config = f"event_time='t', begin='2024-03-29', batch_size='{size}', meta={meta}"
    return f"{{{{ config(materialized='incremental', incremental_strategy='microbatch', {config}) }}}}\n{sql}"


class Queries:
    """With `portable`, only SQL that Postgres and Spark read too."""

    def __init__(self, chance: random.Random, portable: bool = False):
        self.chance, self.portable, self.ctes = chance, portable, []

    def query(self, deepest: int = 3) -> str:
        self.ctes = []
        body = self.select(self.chance.randint(deepest // 3, deepest))
        definitions = ", ".join(f"c{index} as ({sql})" for index, sql in enumerate(self.ctes))
        return f"with {definitions} {body}" if definitions else body

    def inside(self, shape: str) -> str:
        """A listed shape over random subqueries. Their ids can repeat, so each order is made total."""

        def subquery(found: re.Match) -> str:
            return f"({self.query(1)})" if self.chance.random() < 0.7 else found[0]

        return re.sub(r"(?<!\$)\b[AB]\b", subquery, re.sub(r"(order by (?:k, )?id(?: desc)?)", r"\1, k, v, t", shape))

    def source(self, depth: int) -> str:
        if self.ctes and self.chance.random() < 0.15:
            return f"c{self.chance.randrange(len(self.ctes))}"
        if depth == 0 or self.chance.random() < 0.25:
            return self.chance.choice("AAABBD")
        inner = self.select(depth - 1)
        if self.chance.random() < 0.5:
            return f"({inner})"
        self.ctes.append(inner)
        return f"c{len(self.ctes) - 1}"

    def select(self, depth: int) -> str:
        pick = self.chance.choice
        x = f"{self.source(depth)} as x"
        time = pick(["t", "t", "t", "date_trunc('day', t)", "t + interval '5' hour"])
        order = "order by id, k, v, t"
        shapes = [
            lambda: f"select {pick(['*', 'x.*'])} from {x} where {pick(['v > 0', 'k is null or v < 3', 'true'])}",
            lambda: f"select id, k, v + 1 as v, {time} as t from {x}",
            lambda: f"select distinct k as id, k, v, {time} as t from {x}",
            lambda: (
                f"select min(id) as id, k, cast({pick(['sum(v)', 'count(*)', 'count(distinct v)'])} as int) as v,"
                f" {pick(['min', 'max'])}(t) as t from {x} group by {pick(['k', '2'])}"
                f" {pick(['', 'having count(*) > 1'])}"
            ),
            lambda: (
                f"select id, k, cast({pick(['sum(v)', 'count(*)', 'max(v)'])} over ({pick(['', 'partition by k'])}"
                f" {pick(['', order])}) as int) as v, t from {x}"
            ),
            lambda: self.join(x, depth),
            lambda: self.join(x, depth),
            lambda: (
                f"select id, k, v, t from {x} {pick(['union all', 'union all', 'union', 'except', 'intersect'])}"
                f" select {pick(['*', 'id, k, v, t'])} from {self.source(depth)} as y"
            ),
        ]
        tempting = [
            lambda: f"select min(id) as id, max(k) as k, cast(count(*) as int) as v, min(t) as t from {x}",
            lambda: f"select * from {x} {order} limit 4",
            lambda: f"select * from {x} where k in (select k from {self.source(depth)} as y where v = 1)",
        ]
        if not self.portable:
            shapes += [
                lambda: f"select * from {x} qualify dense_rank() over (partition by k {order}) <= 2",
                lambda: f"select min(id) as id, k, v, max(t) as t from {x} group by all",
                lambda: f"select * exclude (n) from (select *, count(*) over () as n from {x}) as y where n % 3 > 0",
                lambda: f"select * replace ({pick(['t + interval 5 hour as t', 'v % 2 as v'])}) from {x}",
                lambda: f"select y.* from {x} left join {self.source(depth)} as y on x.id = y.id",
                lambda: f"select id, k, unnest([v, 1]) as v, t from {x}",
                lambda: f"select distinct on (k) * from {x} order by k, id, v, t",
                lambda: f"select x.* from {x} {pick(['semi', 'anti'])} join {self.source(depth)} as y on x.v = y.k",
            ]
        return pick(tempting if self.chance.random() < 0.06 else shapes)()

    def join(self, x: str, depth: int) -> str:
        pick = self.chance.choice
        kind = pick(["join", "join", "left join", "left join", "right join", "full join"])
        condition = pick(["on x.k = y.k and x.v = y.v", "using (k, v)", "on x.id = y.id"])
        joined = f"{x} {kind} {self.source(depth)} as y {condition}"
        if self.chance.random() < 0.2:
            joined += f" {pick(['join', 'left join', 'full join'])} {pick('ABD')} as z on z.id = y.id"
        time = pick(["x.t", "y.t", "coalesce(x.t, y.t)"])
        return f"select {pick(['x.*', f'x.id, y.k, coalesce(y.v, x.v) as v, {time} as t'])} from {joined}"
