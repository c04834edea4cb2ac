"""Compiles and renders Jinja in a sandbox, and turns what goes wrong into an error with a file and a line."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, wraps
from traceback import extract_stack, walk_tb
from types import FunctionType
from typing import Any, Self

import jinja2
from jinja2.compiler import CodeGenerator, Frame
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing

from strate.errors import StrateError, nearest
from strate.templating import interpreter, time_limit
from strate.templating.reads import Input, note

BUILT_IN = "<built-in>"
# Query results are agate tables, whose own methods would open files. So would those of a time zone.
_FILE_METHODS = frozenset(
    {"from_csv", "from_json", "from_fixed", "to_csv", "to_json", "from_file", "no_cache"}
    | {"bar_chart", "column_chart", "line_chart", "scatterplot"}
)
# A relation holds the engine's own functions, and a table's number type holds a locale that loads files.
_HIDDEN_MODULES = frozenset({"strate.templating.dialect", "babel.core"})
# Any date leads to these. They read the clock or the machine's time zone.
_CLOCK_METHODS = frozenset({"now", "utcnow", "today", "fromtimestamp", "timestamp", "astimezone"})
# Python compiles only so many nested blocks. The interpreter must not accept what Jinja, and so dbt, would refuse.
_DEEPEST = 18


class TemplateSignal(Exception):
    """Unwinds a template on purpose; never reported as an error."""


class MacroReturn(TemplateSignal):
    def __init__(self, value: Any) -> None:
        self.value = value


class _Unknown(jinja2.ChainableUndefined):
    """While parsing nothing has run yet, so whatever is asked of an unknown value is unknown too."""

    def __call__(self, *args: Any, **kwargs: Any) -> Self:  # type: ignore[override]
        return self

    # The sandbox reads these two before every call.
    unsafe_callable = alters_data = False
    jinja_pass_arg = None


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        """Jinja's own looks a name up twice."""
        return self.vars[key] if key in self.vars else self.parent.get(key, missing)


class _Generator(CodeGenerator):
    def blockvisit(self, nodes: Iterable[jinja2.nodes.Node], frame: Frame) -> None:
        if frame.loop_frame and not frame.soft_frame:
            self.writeline("environment.step()")
        super().blockvisit(nodes, frame)


class _NativeGenerator(_Generator, NativeCodeGenerator):
    pass


class _Sandbox(SandboxedEnvironment):
    context_class = _Context
    code_generator_class: type[CodeGenerator] = _Generator
    step = staticmethod(time_limit.step)

    def call(self, context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        time_limit.step()
        # Jinja looks for marks on a callee, which takes longer than most calls. A bare function has none.
        if type(callee) is not FunctionType or callee.__dict__:
            return super().call(context, callee, *args, **kwargs)
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        return callee(*args, **kwargs)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if attr in _CLOCK_METHODS:
            note(Input.VOLATILE)
        hidden = attr in _FILE_METHODS or type(value).__module__ in _HIDDEN_MODULES
        return not hidden and super().is_safe_attribute(obj, attr, value)


class _NativeSandbox(_Sandbox):
    code_generator_class = _NativeGenerator


def _as_native(value: Any) -> Any:
    try:
        return ast.literal_eval(str(value))
    except (ValueError, SyntaxError):
        return value


class _Truth(str):
    """Text until it is output, since in `a == 'b' | as_bool` the filter is given only 'b'."""


def _output(value: Any) -> Any:
    return _as_bool(value) if isinstance(value, _Truth) else value


def _as_bool(value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise StrateError(f"as_bool cannot read '{value}' as true or false.")
    return str(value).lower() == "true"


def _as_number(value: Any) -> float:
    number = _as_native(value)
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise StrateError(f"as_number cannot read '{value}' as a number.")
    return number


def _unfolded(convert: Callable[[Any], Any]) -> Callable[..., Any]:
    """Jinja folds a filter on a constant into text, unless the filter asks for the context."""
    return jinja2.pass_context(lambda _, value: convert(value))


def _volatile(function: Any) -> Callable[..., Any]:
    @wraps(function)
    def noted(*args: Any, **kwargs: Any) -> Any:
        note(Input.VOLATILE)
        return function(*args, **kwargs)

    return noted


@lru_cache
def _environment(native: bool, parsing: bool) -> SandboxedEnvironment:
    environment = (_NativeSandbox if native else _Sandbox)(
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        undefined=_Unknown if parsing else jinja2.Undefined,
        optimized=False,
        finalize=_output if native else None,
    )
    converters: dict[str, Callable[[Any], Any]] = {
        "as_bool": lambda value: value if isinstance(value, bool) else _Truth(value),
        "as_number": _as_number,
        "as_native": _as_native,
        "as_text": str,
    }
    for name, convert in converters.items():
        environment.filters[name] = _unfolded(convert) if native else lambda value: value
    environment.filters["random"] = _volatile(environment.filters["random"])
    environment.globals["lipsum"] = _volatile(environment.globals["lipsum"])
    environment.filters["is_list"] = lambda value: isinstance(value, list)
    return environment


JINJA_GLOBALS: Mapping[str, Any] = _environment(False, False).globals


@lru_cache(maxsize=16)
def _tree(source: str) -> jinja2.nodes.Template:
    return _environment(False, False).parse(source)


@lru_cache(maxsize=512)
def _interpreted(source: str, native: bool) -> interpreter.Step | None:
    try:
        tree = _tree(source)
    except (jinja2.TemplateSyntaxError, RecursionError):
        return None  # `template` reports it
    if source.count("{%") > 2 * _DEEPEST and _nesting(tree, _DEEPEST) >= _DEEPEST:
        return None
    match tree.body:
        case [jinja2.nodes.Output(nodes=[jinja2.nodes.Call()])]:
            return interpreter.prepare(tree)
    # The native compiler turns some constants into text, which only it can tell.
    return None if native else interpreter.prepare(tree)


def _nesting(node: jinja2.nodes.Node, most: int) -> int:
    inner = (child for child in node.iter_child_nodes() if isinstance(child, jinja2.nodes.Stmt))
    return max((1 + _nesting(child, most - 1) for child in inner), default=0) if most else 0


@lru_cache(maxsize=4096)
def _code(source: str, native: bool) -> Any:
    return _environment(native, False).compile(source if native else _tree(source))


@lru_cache(maxsize=4096)
def template(
    source: str, path: str, first_line: int, *, native: bool = False, parsing: bool = False
) -> jinja2.Template:
    """`first_line` is where the source starts in the file; 0 if that is not known."""
    try:
        code = _code(source, native)
    except jinja2.TemplateSyntaxError as error:
        line = first_line and first_line + error.lineno - 1
        raise StrateError(f"The Jinja is not valid: {error.message}", path=path, line=line) from None
    except (RecursionError, SyntaxError):
        if len(extract_stack()) > sys.getrecursionlimit() // 2:
            raise  # the macros that led here are what is too deep
        raise StrateError("The Jinja is nested too deeply.", hint="Move a part into a macro.", path=path) from None
    compiled = jinja2.Template.from_code(_environment(native, parsing), code, {})
    compiled.place = (path, first_line)  # type: ignore[attr-defined]
    return compiled


def has_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


def render(source: str, names: Mapping[str, Any], path: str, first_line: int = 0, *, parsing: bool = False) -> str:
    if not has_jinja(source):
        return source
    with explained(names, path):
        return "".join(_run(source, names, path, first_line, native=False, parsing=parsing))


def render_value(source: str, names: Mapping[str, Any], path: str, *, parsing: bool = False) -> Any:
    """Render a YAML value: a lone expression keeps its type."""
    if not has_jinja(source):
        return source
    with explained(names, path):
        pieces = list(_run(source, names, path, 0, native=True, parsing=parsing))
        if len(pieces) == 1 and not isinstance(pieces[0], jinja2.Undefined):
            return pieces[0]
        return "".join(map(str, pieces))


def defined_macro(compiled: jinja2.Template, name: str, names: Mapping[str, Any]) -> Callable[..., Any]:
    """The macro that a template defines, bound to these names."""
    context = _context(compiled.environment, names)
    "".join(compiled.root_render_func(context))
    # Left in its context, the macro would be part of a reference cycle.
    macro: Callable[..., Any] = context.vars.pop(name)
    return macro


def _run(
    source: str, names: Mapping[str, Any], path: str, first_line: int, *, native: bool, parsing: bool
) -> Iterable[Any]:
    environment = _environment(native, parsing)
    if steps := _interpreted(source, native):
        context = _context(environment, names)
        rendering = interpreter.Rendering(environment, context, (path, first_line), _output if native else str)
        return interpreter.run(steps, rendering)
    compiled = template(source, path, first_line, native=native, parsing=parsing)
    return compiled.root_render_func(compiled.new_context(names, shared=True))  # type: ignore[arg-type]


def _context(environment: jinja2.Environment, names: Mapping[str, Any]) -> Context:
    # The names are not copied, so each is looked up only when a template uses it.
    return _Context(environment, names, None, {})  # type: ignore[arg-type]


@contextmanager
def explained(names: Mapping[str, Any], path: str) -> Iterator[None]:
    """Report whatever a template raises at the innermost line of the user's own code."""
    time_limit.enter()
    try:
        yield
    except MacroReturn:
        raise StrateError("return() works only inside a macro.", path=path) from None
    except TemplateSignal:
        raise
    except Exception as error:
        fault = error if isinstance(error, StrateError) else _described(error, names)
        places = _template_lines(error)
        fault.at(*(places[-1] if places else (path, None)))
        if fault.path != path and path not in fault.hint:
            line = next((line for file, line in places if file == path), None)
            fault.hint = f"{fault.hint}\nCalled from {path}{f':{line}' if line else ''}.".lstrip()
        raise fault from None
    finally:
        time_limit.leave()


def _described(error: Exception, names: Mapping[str, Any]) -> StrateError:
    if isinstance(error, RecursionError):
        hint = "Give the recursion a case that stops it, or use a loop."
        return StrateError("Macros or variables call each other without end, or over 100 deep.", hint=hint)
    if isinstance(error, MemoryError):
        return StrateError("The template made a value too large for memory.")
    message = str(error).replace("dbt_macro__", "").rstrip(".")
    if unknown := re.fullmatch(r"'(\w+)' is undefined", message):
        way_out = "Define it, or run `strate deps` if it comes from a package."
        return StrateError(f"{message}.", hint=nearest(unknown[1], names) or way_out)
    return StrateError(
        f"{message}." if isinstance(error, jinja2.TemplateError) else f"{type(error).__name__}: {message}."
    )


def _template_lines(error: Exception) -> list[tuple[str, int | None]]:
    places = []
    for frame, line in walk_tb(error.__traceback__):
        compiled, rendering = frame.f_globals.get("__jinja_template__"), interpreter.rendering_in(frame)
        path, first_line = getattr(compiled or rendering, "place", (BUILT_IN, 0))
        if not path.startswith(BUILT_IN):
            offset = rendering.line if rendering else compiled.get_corresponding_lineno(line)  # type: ignore[union-attr]
            places.append((path, first_line + offset - 1 if first_line else None))
    return places
