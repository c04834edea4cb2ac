"""The site in a real browser, on a project that has every kind of trouble."""

import shlex
import shutil

import pytest
from playwright.sync_api import expect

from tests.harness import Project

pytestmark = pytest.mark.xdist_group("site")
HOSTILE = "</script><img src=x onerror=alert(1)>"
SECRET = {"DBT_ENV_SECRET_KEY": "hunter_2*x<y"}
PROPERTIES = f"""
groups: [{{name: finance, owner: {{name: Finance team, email: finance@example.com}}}}]
sources:
  - name: raw
    tables:
      - name: orders
        config: {{event_time: ts, loaded_at_field: ts, freshness: {{warn_after: {{count: 1, period: hour}}}}}}
exposures:
  - name: board
    type: dashboard
    url: javascript:alert(1)
    owner: {{name: "{HOSTILE}"}}
    depends_on: ["ref('daily')"]
models:
  - name: staged
    description: "One row an **order**. {HOSTILE} [a](javascript:alert(1)) ![b](http://example.com/b.png)"
    config: {{tags: [base]}}
    columns: [{{name: cents, description: What the customer paid}}]
  - name: daily
    config: {{group: finance}}
    columns: [{{name: total, data_tests: [{{accepted_values: {{name: small, arguments: {{values: [20]}}}}}}]}}]
  - name: checked
    config: {{meta: {{strate: {{audit: true}}}}}}
    columns: [{{name: id, data_tests: [unique]}}]
"""
INCREMENTAL = "{{{{ config(materialized='incremental', {}) }}}}"
FILES = {
    "models/properties.yml": PROPERTIES,
    "models/staged.sql": "{{ config(event_time='ts') }} -- hunter_2*x<y\n"
    f"""select id, ts, amount * 100 as cents, 1 as "{HOSTILE}" from {{{{ source('raw', 'orders') }}}}""",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('staged') }} where id >= 0",
    "models/marts/daily.sql": "{{ config(materialized='table') }}"
    " select ts::date as day, sum(cents) / 100 as total from {{ ref('inlined') }} group by 1",
    "models/marts/batched.sql": INCREMENTAL.format(
        "incremental_strategy='microbatch', event_time='ts', batch_size='day', begin='2024-01-01'"
    )
    + " select id, ts from {{ ref('staged') }}",
    "models/checked.sql": "{{ config(materialized='table') }} select id from {{ ref('staged') }}",
    "models/blind.sql": INCREMENTAL.format("unique_key='n'")
    + " select count(*) as n, max(amount) as most from raw.orders",
    "seeds/rates.csv": "rate\n1\n",
    "snapshots/versions.sql": "{% snapshot versions %}"
    " {{ config(unique_key='rate', strategy='check', check_cols='all') }}"
    " select * from {{ ref('rates') }} {% endsnapshot %}",
}
CLOCK = "--as-of 2024-01-10T23:00"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Project(tmp_path_factory.mktemp("site") / "shop")
    shop.write(FILES)
    shop.query(
        "create schema raw; create table raw.orders as"
        " select n as id, timestamp '2024-01-01' + to_hours(12 * n) as ts, 10 as amount from range(20) as numbers(n)"
    )
    shop.run(f"build {CLOCK}")
    shop.query("insert into raw.orders values (3, '2024-01-04 01:00', 5)")
    shop.run(f"source freshness {CLOCK}")
    shop.run(f"build {CLOCK}", exit=1)
    shop.run(f"docs generate --static {CLOCK}", env=SECRET)
    return shop


@pytest.fixture
def visit(page, shop):
    def visit(fragment=""):
        page.goto(f"{(shop.root / 'target' / 'index.html').as_uri()}#{fragment}")
        return page.locator("main")

    return visit


def boxes(page):
    return sorted(title.partition(" (")[0] for title in page.locator(".graph title").all_text_contents())


def test_the_front_page_says_what_is_wrong_and_what_that_reaches(visit, page):
    visit()
    expect(page.locator("#verdict")).to_contain_text("Not all of it")
    assert page.locator(".finding h3").all_text_contents() == [
        "✕ faileddaily",
        "✕ held backchecked",
        "! lateraw.orders",
        "! stalebatched",
        "! not watchedblind",
    ]
    expect(page.locator(".finding").first).to_contain_text("Affected downstream: board.")
    expect(page.locator(".finding").nth(1)).to_contain_text("strate build --audit --select checked+")


def test_the_suggested_commands_turn_the_answer_to_yes(visit, page, shop, tmp_path):
    visit()
    commands = page.locator(".command").all_text_contents()
    copy = Project(tmp_path / "copy")
    shutil.copytree(shop.root, copy.root, dirs_exist_ok=True)
    copy.query(
        "update raw.orders set id = 20, amount = 0 where amount = 5;"
        " insert into raw.orders values (21, '2024-01-10 22:30', 0)"
    )
    for command in commands[:-1]:
        copy.run(shlex.join(shlex.split(command)[1:]))
    copy.run(f"docs generate {CLOCK}")

    def verdict_at(moment):
        page.clock.set_fixed_time(moment)
        page.goto((copy.root / "target" / "index.html").as_uri())
        return page.locator("#verdict")

    expect(verdict_at("2024-01-11T08:00Z")).to_contain_text("Yes, as far as strate can see")
    expect(verdict_at("2024-01-18T08:00Z")).to_contain_text("this page has not been made again")
    copy.write({"models/to_be_written.sql": ""})
    copy.run(f"docs generate --exclude batched {CLOCK}")
    expect(verdict_at("2024-01-11T08:00Z")).to_contain_text("lacks the state of 1 node")


def test_a_models_page(visit, page):
    main = visit("/node/model.shop.daily")
    for text in (
        "Finance team, finance@example.com",
        "DATE",
        "small",
        "✕ fail",
        "ref('inlined')",
        "__dbt__cte__inlined",
    ):
        expect(main).to_contain_text(text)
    expect(main.locator("section", has_text="Last runs").locator("tbody tr")).to_have_count(2)
    expect(visit("/node/model.shop.staged").locator("strong")).to_have_text("order")


def test_every_page_opens_by_its_link_on_a_narrow_dark_screen(visit, page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    visit("/nodes")
    waiting, seen = ["#/", "#/nodes", "#/run", "#/incremental", "#/graph"], set()
    while waiting:
        if (link := waiting.pop()) not in seen:
            seen.add(link)
            page.goto("about:blank")
            assert visit(link[1:]).locator("h1").inner_text() != "Not found", link
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, link
            assert page.locator("img, main script, [href^=javascript]").count() == 0, link
            waiting += page.eval_on_selector_all(
                "main a[href^='#/node']", "found => found.map(a => a.getAttribute('href'))"
            )
    assert {link.split("/")[2].partition(".")[0] for link in seen if link.startswith("#/node/")} == (
        {"model", "source", "seed", "snapshot", "exposure"}
    )
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"
    for link in ("/node/model.shop.absent", "/node/%E0", "/node/model.shop.daily/absent", "/constructor"):
        expect(visit(link).locator("h1")).to_have_text("Not found")


def test_hostile_text_stays_text_and_no_secret_is_there(visit, shop):
    for link in ("/node/model.shop.staged", "/node/exposure.shop.board", "/search?q=onerror"):
        expect(visit(link)).to_contain_text(HOSTILE)
    assert "hunter" not in shop.read("target/index.html") == shop.read("target/static_index.html")


def test_search_by_keyboard_and_back(visit, page):
    visit()
    page.keyboard.press("/")
    page.keyboard.type("customer paid")
    expect(page.locator("tbody a")).to_have_text(["staged.cents"])
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("staged.cents")
    page.go_back()
    expect(page.locator("#search")).to_have_value("customer paid")
    page.go_back()
    expect(page.locator("#verdict")).to_be_visible()
    expect(visit("/search?q=DAILY").locator("tbody a").first).to_have_text("daily")


@pytest.mark.parametrize(
    "selector",
    [
        "+daily",
        "1+daily+",
        "tag:base+1",
        "source:raw+2",
        "marts.*",
        "models/marts,config.materialized:table",
        "@inlined rates+",
        "models/*.sql",
        "path:./models/marts/ models/properties.yml",
        "[bc]*",
        "[z-a]* daily",
        "exposure:shop.board",
    ],
)
def test_the_graph_selects_as_the_command_line_does(visit, page, shop, selector):
    visit("/graph")
    page.get_by_label("Select", exact=True).fill(selector)
    page.keyboard.press("Enter")
    page.wait_for_url("**select=*")
    expect(page.locator("input[name=select]")).to_have_attribute("value", selector)
    listed = shop.run(f"ls --output name --exclude-resource-type test --no-write-json --select {shlex.quote(selector)}")
    assert boxes(page) == sorted(listed.stdout.split())


def test_a_selector_that_needs_a_run_is_refused(visit):
    expect(visit("/graph?select=state:modified").get_by_role("alert")).to_contain_text("no method “state”")


def test_column_lineage_both_ways_and_where_it_ends(visit, page):
    visit("/node/model.shop.daily/total")
    expect(page.locator("#origins a")).to_have_text(["staged.cents", "raw.orders.amount"])
    page.locator(".graph a", has_text="amount").click()
    expect(page.locator("h1")).to_have_text("raw.orders.amount")
    assert sorted(page.locator("#effects a").all_text_contents()) == ["daily.total", "inlined.cents", "staged.cents"]
    expect(page.locator("#unknown")).to_contain_text("board")
    expect(visit("/node/model.shop.staged/id").locator("#filtering")).to_contain_text("daily")
    expect(visit("/node/model.shop.blind/most")).to_contain_text("it reads raw.orders without ref or source")


def test_the_last_run_has_a_critical_path(visit, page):
    visit("/run")
    path = page.locator("#critical-path").inner_text().split(" → ")
    assert path[0] in ("staged", "rates", "blind")
    expect(page.locator("tr.critical")).to_have_count(len(path))
    assert page.locator("tbody tr").count() > len(path)


def test_the_status_page_shows_a_batch_whose_command_mends_it(page, shop, tmp_path):
    copy = Project(tmp_path / "copy")
    shutil.copytree(shop.root, copy.root, dirs_exist_ok=True)
    copy.run(f"status --html page.html {CLOCK}")
    page.goto((copy.root / "page.html").as_uri())
    expect(page.locator(".graph path.filtered")).to_have_count(1)
    page.get_by_label("2024-01-10: open").focus()
    for key in [*["ArrowLeft"] * 6, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("main")).to_contain_text("batched 2024-01-04: stale, 2 rows, built 2024-01-10 23:00 UTC")
    copy.run(page.locator(".command").inner_text().removeprefix("strate "))
    assert len(copy.rows("batched")) == 21
