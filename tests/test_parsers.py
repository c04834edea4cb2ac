"""Whatever is typed, each of strate's own parsers gives a value or a message."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import click
import pytest
import yaml
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from jinja2 import Environment

from strate.checking.port.config_text import REMOVE, edit_call, edit_yaml
from strate.cli.flags import BATCHES
from strate.commands.time_flags import sample_window
from strate.errors import StrateError
from strate.project.csv_text import CsvText
from strate.project.selection.syntax import from_arguments, from_definitions
from strate.project.settings import read_duration
from strate.project.values import aware, read_moment
from strate.project.yaml_text import parse_yaml
from strate.templating.blocks import find_blocks

seeded = settings(
    phases=(Phase.explicit, Phase.generate),
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "100")),
)


def made_of(pieces: str):
    return st.lists(st.sampled_from(pieces.split("¦")) | st.text(max_size=2), max_size=12).map("".join)


SELECTORS = made_of("+¦@¦,¦ ¦:¦*¦.¦/¦[¦2¦²¦tag¦path:¦config.¦orders¦99999999999")
SPANS = made_of("0¦3¦999999¦²¦ ¦-¦.¦day¦s¦week¦HOUR¦month¦year¦{start: ¦, end: ¦}¦2024-01-01¦0001-01-01¦GB")
DEFINITIONS = st.recursive(
    SELECTORS | st.none() | st.booleans() | st.integers(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["union", "intersection", "exclude", "method", "value", "selector", "parents", "parents_depth"]
            ),
            inner,
        )
    ),
    max_leaves=6,
)


@seeded
@given(SELECTORS, DEFINITIONS)
def test_selectors(text, definition):
    with suppress(StrateError):
        assert from_arguments([text], [text]).operation == "difference"
    with suppress(StrateError):
        assert from_definitions("orders", {"orders": definition}).operation == "difference"


@seeded
@given(SPANS)
@example("999999 weeks")
@example("2022 years")
def test_durations_samples_and_sizes(text):
    with suppress(StrateError):
        assert timedelta() <= read_duration(text) <= timedelta(days=36_600)
    with suppress(StrateError):
        start, end = sample_window(text, datetime(2024, 3, 31, tzinfo=UTC))
        assert aware(start) < aware(end)
    with suppress(click.BadParameter):
        assert BATCHES[-1].callback(None, None, text) >= 0


@seeded
@given(made_of("2024¦0001¦9999¦-¦01¦12¦31¦T¦ ¦:¦23¦59¦Z¦+¦W¦.¦/¦2024-01-31"))
def test_any_date_that_is_read_can_be_put_in_utc(text):
    with suppress(StrateError):
        assert aware(read_moment(text, "begin")).astimezone(UTC)


@seeded
@given(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), st.integers(-48, 56), st.sampled_from("Tt "))
def test_each_iso_form_of_a_time_is_read(moment, quarters, separator):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert read_moment(f" {moment.isoformat(separator).replace('+00:00', 'z')} ", "begin") == moment


@seeded
@given(made_of("a¦: ¦- ¦\n¦  ¦[¦]¦{¦}¦&x ¦*x¦<<¦? ¦!!int ¦!!set ¦!!map ¦!!binary ¦!!omap ¦2024-02-30¦0x¦=¦'¦---"))
@example("a: !!map b")
@example("a: =")
def test_yaml(text):
    with suppress(StrateError):
        assert isinstance(parse_yaml(text, "f.yml"), dict)


@seeded
@given(made_of('a¦b¦,¦;¦"¦""¦\n¦\r\n¦ '))
def test_csv(text):
    with suppress(StrateError):
        table = CsvText(text.splitlines(keepends=True), "f.csv", lambda *_: None)
        assert all(len(row) == len(table.names) for row in table)


@seeded
@given(made_of("{% macro ¦m()¦ %}¦{% endmacro %}¦{{¦}}¦{#¦#}¦{% raw %}¦{% endraw %}¦'¦\n"))
def test_blocks(text):
    with suppress(StrateError):
        assert all(block.source in text for block in find_blocks(text, ["macro"], "f.sql"))


KEYS = st.sampled_from(["begin", "unique_key", "partition_by", "tags"])
WORDS = made_of("a¦,¦)¦}}¦{#¦#}¦'¦\"¦#¦: ¦\n¦é¦null¦{{ config(¦ **b")
VALUES = st.one_of(WORDS, st.integers(), st.lists(WORDS, max_size=2), st.dictionaries(KEYS, WORDS, max_size=2))
CONFIGS = st.dictionaries(KEYS, VALUES, min_size=1)
CHANGES = st.dictionaries(KEYS, VALUES | st.just(REMOVE))


def changed(config, changes):
    return {key: value for key, value in (config | changes).items() if value is not REMOVE}


@seeded
@given(CONFIGS, CHANGES, st.sampled_from([", ", ",\r\n    "]), st.booleans())
def test_an_edited_call_has_exactly_the_changes(config, changes, comma, as_mapping):
    pairs = comma.join(f"{key!r}: {value!r}" if as_mapping else f"{key}={value!r}" for key, value in config.items())
    text = edit_call(f"{{{{ config({f'{{{pairs}}}' if as_mapping else pairs}) }}}}\nselect 1", changes)
    found = {}
    Environment().from_string(text).render(config=found.update)
    assert found == changed(config, changes)
    assert text.endswith(" }}\nselect 1")


@seeded
@given(
    CONFIGS,
    CHANGES,
    st.sampled_from([True, False, None]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([None, "|"]),
)
def test_edited_yaml_has_exactly_the_changes(config, changes, flow, newline, style):
    document = {"models": {"shop": config, "other": 1}}
    text = yaml.safe_dump(document, default_flow_style=flow, line_break=newline, default_style=style, sort_keys=False)
    edited = edit_yaml(text, ("models", "shop"), changes)
    assert yaml.safe_load(edited) == {"models": {"shop": changed(config, changes), "other": 1}}
    assert newline == "\n" or "\n" not in edited.replace("\r\n", "")


@seeded
@given(made_of("{{ config(¦)¦ }}¦a=1¦,¦**b¦{¦}¦'¦{#¦#}¦\n"), CHANGES)
def test_a_call_of_any_form_is_edited_without_touching_the_query(text, changes):
    assert edit_call(f"{text} select 1", changes).endswith("select 1")


@pytest.mark.parametrize("text", ["m: &shared {begin: 1}\nother: *shared", "m: {begin: &day 1}\nother: *day"])
def test_yaml_that_other_entries_share_is_not_edited(text):
    with pytest.raises(StrateError, match="anchor"):
        edit_yaml(text, ["m"], {"begin": 2})
