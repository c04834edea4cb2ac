"""Past its first rows a seed is loaded in bulk, which must change neither its values, its types nor its warnings."""

import pytest

pytestmark = pytest.mark.warehouses("duckdb", "postgres")

USUAL = {
    "whole": ["1", "-20", '"3"', "NULL", "", " 4 ", "5.0", "1700000000"],
    "grows": ["1", "0"],
    "zip": ["10", "20"],
    "float": ["1.5", "0.001", "1e3", "-2", ".5", "null"],
    "day": ["2024-01-31", "2024-02-29", "2024-1-2", '""'],
    "no_day": ["2023-02-28"],
    "at": ["2024-01-01T10:00:00Z", "2024-01-01T10:00:00.25", "2024-01-01T10:00:00+02:00", "2024-01-01T10:00:00+00:00"],
    "flag": ["true", "False", "tRUE"],
    "words": ["a", " b ", '"c,null,d"', '"e ""f"""', '"g\r\nh"', "Null", '"null"', "nullable", "é", "\\.", "not null"],
    "late": [""],
    "declared": ["1.25", " 2 ", "NULL"],
}
LATE = {
    "grows": "3000000000",
    "zip": "007",
    "float": "0.1234567890123456789",
    "no_day": "2023-02-30",
    "late": "1/2/2024",
}


def test_a_long_seed_is_read_like_a_short_one(site):
    first = {name: values[0] for name, values in USUAL.items()}
    rows = [first | {name: value} for name, values in USUAL.items() for value in values]
    rows += [first | {name: value} for name, value in LATE.items()]

    def seed(start, gap):
        """Before each of the rows come some plain ones, with the id 0."""
        plain = f"0,{','.join(first.values())}\r\n"
        lines = (f"{plain * gap}{number},{','.join(row.values())}\r\n" for number, row in enumerate(rows, 1))
        text = f"id,{','.join(USUAL)}\r\n{plain * start}{''.join(lines)}99"
        site.project.write({"seeds/s.csv": text})
        output = site.project.run("seed --full-refresh").output
        assert f"s.csv:{text.count(chr(10)) + 1}: This row has fewer values" in output
        assert site.rows("s", "count(*)") == [(start + len(rows) * (gap + 1) + 1,)]
        with site.connection() as connection:
            types = connection.describe(f"select * from {site.relation('s')}")
        warnings = sorted(line.partition("s.csv")[2] for line in output.splitlines() if "seed-values" in line)
        return site.query(f"select distinct * from {site.relation('s')}"), types, warnings

    site.project.configure("seeds: {+column_types: {declared: 'numeric(9, 2)'}}")
    short = seed(1, 0)
    assert len(short[2]) == 3
    assert seed(20_000, 9) == short
