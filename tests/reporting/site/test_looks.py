"""What a reader sees: where edges run, what fits the screen, and what badges and summaries say."""

import pytest
from playwright.sync_api import expect

from tests.harness import Project

pytestmark = pytest.mark.xdist_group("site_looks")
PROPERTIES = """
exposures:
  - {name: board, type: dashboard, owner: {name: Ana}, depends_on: ["ref('last')"]}
  - {name: memo, type: analysis, owner: {name: Ana}, depends_on: ["ref('cust')"]}
models:
  - name: first
    description: "Orders from the **till**,\\nsee [this](https://example.com).\\n\\nMore."
    columns:
      - name: ordered_at
        description: When the customer placed the order, in the time zone of the shop
        data_tests: [not_null]
  - name: cust
    versions: [{v: 1}]
"""
FILES = {
    "models/properties.yml": PROPERTIES,
    "models/first.sql": "select 1 as id, timestamp '2024-01-01' as ordered_at",
    "models/second.sql": "select id from {{ ref('first') }}",
    "models/broken.sql": "select id from {{ ref('second') }}",
    "models/last.sql": "select id from {{ ref('broken') }} join {{ ref('first') }} using (id)",
    "models/cust_v1.sql": "select 1 as id",
}
# Counts the points of edges that lie inside a box.
HIDDEN_POINTS = """() => {
  const boxes = [...document.querySelectorAll(".graph rect")].map((rect) => rect.getBBox());
  const points = [...document.querySelectorAll(".graph path")].flatMap((path) =>
    Array.from({ length: 200 }, (_, step) => path.getPointAtLength((path.getTotalLength() * step) / 200)));
  const isInside = ({ x, y }, box) => x > box.x + 1 && x < box.x + box.width - 1 && y > box.y && y < box.y + box.height;
  return points.filter((point) => boxes.some((box) => isInside(point, box))).length;
}"""
LINES = """(element) => {
  const range = document.createRange();
  range.selectNodeContents(element);
  return new Set([...range.getClientRects()].map((each) => each.top)).size;
}"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Project(tmp_path_factory.mktemp("looks") / "shop")
    shop.write(FILES)
    shop.run("build")
    shop.write({"models/broken.sql": "select absent as id from {{ ref('second') }}"})
    shop.run("run --select broken", exit=1)
    shop.run("docs generate")
    return shop


@pytest.fixture
def visit(page, shop):
    def visit(fragment, width=1000):
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(f"{(shop.root / 'target' / 'index.html').as_uri()}#{fragment}")
        return page.locator("main")

    return visit


def overflow(element):
    return element.evaluate("(element) => element.scrollWidth - element.clientWidth")


def test_no_edge_passes_behind_a_box(visit, page):
    expect(visit("/graph?select=first%2B").locator(".graph path")).to_have_count(5)
    assert page.evaluate(HIDDEN_POINTS) == 0


def test_a_graph_shrinks_to_fit_and_then_scrolls(visit):
    assert overflow(visit("/graph").locator(".graph")) == 0
    assert overflow(visit("/graph", width=390).locator(".graph")) > 0


def test_what_lies_below_a_fault_is_at_risk(visit):
    badges = {"first": "✓ success", "broken": "✕ failed", "last": "! at risk", "board": "! at risk", "memo": ""}
    rows = [row.locator("td").all_text_contents() for row in visit("/nodes").locator("tbody tr").all()]
    assert {name: health for name, _, health, _ in rows if name in badges} == badges
    expect(visit("/node/exposure.shop.board")).not_to_contain_text("no-op")


@pytest.mark.parametrize("link", ["/nodes", "/search?q=till"])
def test_a_summary_is_the_first_paragraph_without_markdown(visit, link):
    expect(visit(link).locator("td", has_text="till")).to_have_text("Orders from the till, see this.")


def test_a_versioned_model_is_found_by_its_tables_name(visit):
    expect(visit("/search?q=cust_v1").locator("tbody a")).to_have_text(["cust.v1"])


def test_a_narrow_table_keeps_its_words_whole(visit, page):
    main = visit("/node/model.shop.first", width=390)
    for word in ("TIMESTAMP", "not_null_first_ordered_at"):
        assert main.get_by_role("cell", name=word, exact=True).evaluate(LINES) == 1
    assert overflow(page.locator("html")) == 0


def test_an_errors_pointer_stays_under_its_place(visit, page):
    message = visit("/node/model.shop.broken", width=390).locator(".message", has_text="^")
    expect(message).to_have_css("font-family", "ui-monospace, monospace")
    expect(message).to_have_css("white-space", "pre")
    assert overflow(page.locator("html")) == 0


def test_a_model_whose_join_cannot_be_followed_may_use_any_column(project, page):
    project.query("create table main.other as select 1 as id")
    project.write({"models/a.sql": "select 1 as id, 2 as x"})
    project.write({"models/b.sql": "select a.x from {{ ref('a') }} as a natural join main.other"})
    project.run("build")
    project.run("docs generate")
    page.goto((project.root / "target" / "index.html").as_uri() + "#/node/model.shop.a/id")
    expect(page.locator("#unknown a")).to_have_text(["b"])
