from datetime import date, datetime
from decimal import Decimal


def test_types_are_inferred_as_dbt_infers_them(project):
    project.write(
        {
            "seeds/kinds.csv": "i,f,b,d,t,s,nothing\n"
            '1,1.5,true,2024-01-31,2024-01-31 10:00:00,"a,""b""",\n'
            "null,2,FALSE,,2024-02-01 00:00:00,7,\n",
            "seeds/headers_only.csv": "a,b\n",
        }
    )
    project.run("seed")
    assert list(project.columns("kinds").values()) == [
        *("INTEGER", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP", "VARCHAR", "INTEGER")
    ]
    assert project.rows("kinds", "f, b, d, t, s, nothing") == [
        (1.5, True, date(2024, 1, 31), datetime(2024, 1, 31, 10), 'a,"b"', None),
        (2.0, False, None, datetime(2024, 2, 1), "7", None),
    ]
    assert project.rows("headers_only") == []


def test_configs_and_loading_again(project):
    project.configure("seeds: {+delimiter: ';', +quote_columns: true, +column_types: {zip: varchar}}")
    project.write({"seeds/places.csv": "zip;order\n007;1\n", "models/v.sql": "select zip from {{ ref('places') }}"})
    project.run("build")
    assert project.rows("places") == [("007", 1)]
    project.write({"seeds/places.csv": "zip;order\n008;2\n"})
    project.run("seed")
    assert project.rows("v") == [("008",)]
    project.write({"seeds/places.csv": "zip;town\n009;Ely\n"})
    project.run("seed --full-refresh")
    assert project.rows("places", "zip, town") == [("009", "Ely")]


def test_a_seed_that_cannot_be_loaded_keeps_its_table(project):
    project.configure("seeds: {+column_types: {id: integer}}")
    project.write({"seeds/ids.csv": "id\n1\n"})
    project.run("seed")
    project.write({"seeds/ids.csv": "id\ntwo\n"})
    project.run("seed", exit=1)
    assert project.rows("ids") == [(1,)]


def test_only_the_forms_of_time_that_dbt_knows_are_timestamps(project):
    project.write(
        {
            "seeds/times.csv": "short,iso,fraction,mixed\n"
            "2024-1-2 7:00:40,2024-01-02T07:00:40.5,2024-01-02 07:00:40.000,2024-01-02\n"
            ",,,2024-01-02 07:00:40\n",
            "seeds/words.csv": "n,word\n1,NULL\n2,''\n3,'a'\n4,it's\n",
            "seeds/quoted.csv": "n,word\n1,'a'\n2,\"b\"\n",
        }
    )
    project.run("seed")
    assert list(project.columns("times").values()) == ["TIMESTAMP", "TIMESTAMP", "VARCHAR", "VARCHAR"]
    assert project.rows("times", "short")[0] == (datetime(2024, 1, 2, 7, 0, 40),)
    assert project.rows("words") == [(1, None), (2, None), (3, "a"), (4, "it's")]
    assert project.rows("quoted") == [(1, "'a'"), (2, "b")]


def test_seeds_as_spreadsheets_save_them(project):
    clean = [(1, "x"), (2, "a\nb")]
    seeds = {
        "padded": (' n , "word"\n1,x\n2,"a\nb"', clean),
        "blank": ('\nn,word\n\n1,x\n  \n2,"a\nb"\n\n', clean),
        "trailing": ('n,word,\n1,x,\n2,"a\nb",\n', clean),
        "mac": ('n,word\r1,x\r2,"a\nb"\r', clean),
        "single": ('n\n1\n\n""\n', [(1,), (None,)]),
        "long": (
            f"a,b,c,d\n{2**53 + 1},{10**30},-{10**40},1e999\n",
            [(2**53 + 1, Decimal(10**30), f"-{10**40}", "1e999")],
        ),
    }
    project.write({f"seeds/{name}.csv": text for name, (text, _) in seeds.items()})
    project.run("seed --warn-error")
    assert {name: project.rows(name) for name in seeds} == {name: rows for name, (_, rows) in seeds.items()}
    assert list(project.columns("padded")) == list(project.columns("trailing")) == ["n", "word"]


def test_what_could_be_misread_is_named(project):
    seeds = {
        "semicolons": ("a;b\n1,5;2\n", "error", 'delimiter: ";"'),
        "title": ("Report,,\na,b,c\n", "error", "title.csv:2: This row has 3 values"),
        "latin": (b"a\n" + b"x\n" * 9000 + b"\xe9\n", "error", "latin.csv:9002: The file is not UTF-8"),
        "wide": ("a,b\n".encode("utf-16-le"), "error", "wide.csv:1: The file is not UTF-8"),
        "unclosed": ('a,b\n1,"x\n2,y\n', "error", "unclosed.csv:2: The CSV is not valid"),
        "declared": ("day\n10/01/2024\n", "error", "another type in column_types"),
        "zeros": ("zip\n1\n007\n", "success", "'007' loses its zeros"),
        "digits": ("n\n1.5\n12345678901234567890\n", "success", "may lose digits"),
        "dates": ("on\n10/01/24\n", "success", "no certain day and month"),
        "decimals": ("item;price, net\nx;1,5\n", "success", "decimals.csv: The header and the first row both"),
        "spaced": ('a,b\n1,x "y"\n2, "z"\n', "success", "spaced.csv:3: Quotes that follow a space"),
        "signed": ("n\n-007\n", "success", "'-007' loses its zeros"),
        "fraction": ("n\n0.30000000000000004\n0.1234567890123456789\n", "success", "'0.1234567890123456789' may lose"),
        "headless": ("2024-01-01,3\n2024-01-02,4\n", "success", "headless.csv: The header has only numbers"),
        "joined": ("a,b\n1,2\na,b\n", "success", "joined.csv:3: This row repeats the header"),
        "short": ("a,b\n1\n", "success", "short.csv:2: This row has fewer values"),
        "nulls": ("a,b\n1,2\n,\n", "success", "nulls.csv:3: This row has only delimiters"),
    }
    project.configure("seeds: {shop: {declared: {+column_types: {day: date}}}}")
    project.write({f"seeds/{name}.csv": text for name, (text, _, _) in seeds.items()})
    output = project.run("seed", exit=1).output
    assert project.statuses() == {name: status for name, (_, status, _) in seeds.items()}
    assert [words for _, _, words in seeds.values() if words not in output] == [], output
