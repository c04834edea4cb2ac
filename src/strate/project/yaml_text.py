"""Reads YAML, within limits that keep a small file from becoming a huge value."""

import re
from typing import Any

import yaml

from strate.errors import StrateError
from strate.messages import SILENT, Code, Warn
from strate.project.files import MAX_TEXT_BYTES

MAX_YAML_VALUES = 1_000_000
MAX_YAML_DEPTH = 100
_TYPED_SCALARS = {"timestamp": "date", "int": "number", "float": "number", "bool": "boolean"}


class _Loader(yaml.CSafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.repeated: list[yaml.Node] = []

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        # Most values are text, which needs none of the bookkeeping for anchors.
        if node.tag == "tag:yaml.org,2002:str" and isinstance(node, yaml.ScalarNode):
            return node.value
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if isinstance(node, yaml.MappingNode):
            keys = [key for key, _ in node.value if isinstance(key.value, str) and key.value != "<<"]
            if len({key.value for key in keys}) < len(keys):
                first = {key.value: key for key in reversed(keys)}
                self.repeated += [key for key in keys if first[key.value] is not key]
        return super().construct_mapping(node, deep)

    def typed_scalar(self, node: yaml.ScalarNode) -> Any:
        """PyYAML lets a value such as 2024-02-30 fail without saying where."""
        try:
            return yaml.CSafeLoader.yaml_constructors[node.tag](self, node)
        except (ValueError, LookupError, AttributeError, OverflowError):
            problem = f"this is not a possible {_TYPED_SCALARS[node.tag.rpartition(':')[2]]}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


for _tag in _TYPED_SCALARS:
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.typed_scalar)


def parse_yaml(text: str, path: str, warn: Warn = SILENT.warn) -> dict[str, Any]:
    """No message quotes a value, which may be a password."""
    try:
        _check_expansion(text, path)
        loader = _Loader(text)
        document = loader.get_single_data()
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise StrateError("The YAML has a control character.", hint="Remove it.", path=path, line=line) from None
    except yaml.MarkedYAMLError as error:
        problem, mark = re.sub("(?<=the tag) '.*", "", str(error.problem)), error.problem_mark
        hint = 'Indent with spaces, and put quotes around values that hold Jinja or a colon: "{{ ... }}".'
        raise StrateError(f"The YAML is not valid: {problem}.", hint=hint).at(
            path, mark.line + 1 if mark else None
        ) from None
    except UnicodeEncodeError:
        raise StrateError("The YAML is not UTF-8 text.", path=path) from None
    for key in loader.repeated:
        line = key.start_mark.line + 1
        warn(
            Code.REPEATED_KEY,
            f"{path}:{line}: The key '{key.value}' is repeated, so only this one counts. Merge the two.",
        )
    if not isinstance(document, dict | None):
        raise StrateError("Expected keys with values at the top of the YAML.", path=path)
    _check_depth(document or {}, path)
    return document or {}


def template_yaml(text: str) -> Any:
    """For `fromyaml`. The template's own file is named in an error."""
    _check_expansion(text, None)
    return yaml.safe_load(text)


def _check_expansion(text: str, path: str | None) -> None:
    """Measure the text as aliases would expand it, before anything is built. Short, plain files need no measuring."""
    may_be_deep = text.count("{") + text.count("[") > 2000 or re.search(r"(?:[?-]\s+){20}| {100}", text)
    if not (may_be_deep or ("&" in text and "*" in text) or len(text) > MAX_YAML_VALUES):
        return
    sizes: dict[str | None, tuple[int, int]] = {}
    open_collections: list[tuple[str | None, int, int]] = []
    values = characters = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        added = (1, 0)
        if isinstance(event, yaml.ScalarEvent):
            added = sizes[event.anchor] = (1, len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            added = sizes.get(event.anchor, added)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values, characters))
            sizes[event.anchor] = (MAX_YAML_VALUES, 0)  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = open_collections.pop()
            added, sizes[anchor] = (0, 0), (values - values_before, characters - characters_before)
        values, characters = values + added[0], characters + added[1]
        if len(open_collections) > MAX_YAML_DEPTH:
            raise _too_deep(path)
        if values > MAX_YAML_VALUES or characters > MAX_TEXT_BYTES:
            cause = f"The YAML expands to over {MAX_YAML_VALUES:,} values or {MAX_TEXT_BYTES >> 20} MB."
            raise StrateError(cause, hint="Split the file, or look for aliases that repeat each other.", path=path)


def _check_depth(document: dict[str, Any], path: str) -> None:
    level: list[Any] = [document]
    for _ in range(MAX_YAML_DEPTH):
        items = (item for found in level for item in (found.values() if isinstance(found, dict) else found))
        if not (level := [item for item in items if type(item) in (dict, list, tuple)]):
            return
    raise _too_deep(path)


def _too_deep(path: str | None) -> StrateError:
    return StrateError(f"The YAML is nested over {MAX_YAML_DEPTH} levels deep.", hint="Flatten it.", path=path)
