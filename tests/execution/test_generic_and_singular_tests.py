"""Data tests, and how `build` acts on them."""

CHECKS = """
models:
  - name: pets
    columns:
      - {name: id, data_tests: [unique, not_null]}
      - name: kind
        data_tests: [{accepted_values: {arguments: {values: [cat, dog]}}}]
      - name: owner
        data_tests: [{relationships: {arguments: {to: "ref('owners')", field: id}}}]
"""


def write_pets(project, rows: str) -> None:
    project.write(
        {
            "models/owners.sql": "select 1 as id",
            "models/pets.sql": f"from (values {rows}) t(id, kind, owner)",
            "models/adopted.sql": "from {{ ref('pets') }}",
            "models/pets.yml": CHECKS,
            "tests/no_ferrets.sql": "select * from {{ ref('pets') }} where kind = 'ferret'",
        }
    )


def failures(project) -> dict[str, int]:
    results = project.results().items()
    return {name.split(".")[2].split("_")[0]: entry["failures"] for name, entry in results if name.startswith("test.")}


def test_clean_data_passes(project):
    write_pets(project, "(1, 'cat', 1), (2, null, null)")
    project.run("build")
    assert failures(project) == {"unique": 0, "not": 0, "accepted": 0, "relationships": 0, "no": 0}
    assert project.statuses()["adopted"] == "success"


def test_failures_are_counted_and_keep_children_from_being_built(project):
    write_pets(project, "(1, 'ferret', 8), (1, 'ferret', 8), (null, 'newt', 9), (null, 'cat', 1)")
    expected = {"unique": 1, "not": 2, "accepted": 2, "relationships": 3, "no": 2}
    output = project.run("build", exit=1).output
    assert failures(project) == expected
    assert project.statuses()["adopted"] == "skipped"
    assert "no_ferrets" in output
    project.run("test", exit=1)
    assert failures(project) == expected


def test_a_warning_stops_nothing(project):
    write_pets(project, "(1, 'ferret', 1)")
    project.configure("data_tests: {+severity: warn}")
    project.run("build")
    assert project.statuses()["no_ferrets"] == "warn"
    assert project.statuses()["adopted"] == "success"
