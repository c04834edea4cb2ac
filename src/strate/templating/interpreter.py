"""Renders a Jinja syntax tree without compiling it to Python.

A model is rendered once or twice in a command, and compiling it costs ten times as much as that. The interpreter
takes the statements that models commonly use and leaves any other template to the compiler. Names are scoped by
Jinja's own analysis, and every call and attribute goes through the sandbox, as in compiled code.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from jinja2 import TemplateRuntimeError, Undefined, nodes
from jinja2.idtracking import VAR_LOAD_ALIAS, VAR_LOAD_RESOLVE, VAR_LOAD_UNDEFINED, Symbols
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Namespace, missing

from strate.templating import time_limit

_UNARY: dict[str, Callable[[Any], Any]] = {"not": operator.not_, "-": operator.neg, "+": operator.pos}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gteq": operator.ge,
    "lt": operator.lt,
    "lteq": operator.le,
    "in": lambda item, items: item in items,
    "notin": lambda item, items: item not in items,
}


class _Unsupported(Exception):
    pass


@dataclass(slots=True)
class Rendering:
    """The state of one template while it is rendered."""

    environment: SandboxedEnvironment
    context: Context
    place: tuple[str, int]
    """The template's file, and the line where it starts."""
    convert: Callable[[Any], Any]
    """Applied to each value that is output."""
    line: int = 1
    variables: dict[str, Any] = field(default_factory=dict)
    output: list[Any] = field(default_factory=list)


Step = Callable[[Rendering], Any]
"""Runs a statement, or gives the value of an expression."""


def prepare(tree: nodes.Template) -> Step | None:
    """None if the template needs the compiler, which also reports what is wrong with it."""
    try:
        symbols = Symbols()
        symbols.analyze_node(tree)
        return _scoped(tree.body, symbols)
    except (_Unsupported, RecursionError):
        return None


def run(template: Step, rendering: Rendering) -> list[Any]:
    template(rendering)
    return rendering.output


def rendering_in(frame: FrameType) -> Rendering | None:
    """The template that a frame of a traceback was rendering."""
    return frame.f_locals["rendering"] if frame.f_code is run.__code__ else None


def _scoped(body: list[nodes.Node], symbols: Symbols) -> Step:
    """Like compiled code, a scope looks up all of its names when it is entered."""
    block = _block(body, symbols)

    def enter(state: Rendering) -> None:
        variables = state.variables
        for variable, (action, origin) in symbols.loads.items():
            if action == VAR_LOAD_RESOLVE:
                variables[variable] = state.context.resolve_or_missing(origin)
            elif action == VAR_LOAD_ALIAS:
                variables[variable] = variables[origin]
            elif action == VAR_LOAD_UNDEFINED:
                variables[variable] = missing
        block(state)

    return enter


def _block(body: list[nodes.Node], symbols: Symbols) -> Step:
    steps: list[tuple[int, Step]] = []
    for node in body:
        if isinstance(node, nodes.Output):
            steps += [(child.lineno, _output(child, symbols)) for child in node.nodes]
        else:
            steps.append((node.lineno, _statement(node, symbols)))

    def block(state: Rendering) -> None:
        for state.line, step in steps:
            step(state)

    return block


def _output(node: nodes.Expr, symbols: Symbols) -> Step:
    if isinstance(node, nodes.TemplateData):
        text = node.data
        return lambda state: state.output.append(text)
    value = _expression(node, symbols)
    return lambda state: state.output.append(state.convert(value(state)))


def _statement(node: nodes.Node, symbols: Symbols) -> Step:
    match node:
        case nodes.If():
            return _if(node, symbols)
        case nodes.For(recursive=False, test=None, else_=[]):
            return _for(node, symbols)
        case nodes.Assign():
            assign, value = _target(node.target, symbols), _expression(node.node, symbols)
            return lambda state: assign(state, value(state))
        case nodes.AssignBlock(filter=None, target=nodes.Name()):
            return _capture(node, symbols)
        case nodes.ExprStmt():
            return _expression(node.node, symbols)
    raise _Unsupported


def _if(node: nodes.If, symbols: Symbols) -> Step:
    branches = [(b.lineno, _expression(b.test, symbols), _block(b.body, symbols)) for b in (node, *node.elif_)]
    otherwise = _block(node.else_, symbols)

    def choose(state: Rendering) -> Any:
        for state.line, test, block in branches:
            if test(state):
                return block(state)
        return otherwise(state)

    return choose


def _for(node: nodes.For, symbols: Symbols) -> Step:
    inner = Symbols(symbols)
    loop, line = inner.declare_parameter("loop"), node.lineno
    inner.analyze_node(node, for_branch="body")
    items, assign, body = _expression(node.iter, symbols), _target(node.target, inner), _scoped(node.body, inner)

    def repeat(state: Rendering) -> None:
        for item, progress in LoopContext(items(state), state.environment.undefined):
            time_limit.step()
            state.variables[loop] = progress
            assign(state, item)
            body(state)
            state.line = line

    return repeat


def _capture(node: nodes.AssignBlock, symbols: Symbols) -> Step:
    inner = Symbols(symbols)
    inner.analyze_node(node)
    assign, body = _target(node.target, symbols), _scoped(node.body, inner)

    def capture(state: Rendering) -> None:
        outer, state.output = state.output, []
        body(state)
        assign(state, "".join(state.output))
        state.output = outer

    return capture


def _target(node: nodes.Node, symbols: Symbols) -> Callable[[Rendering, Any], None]:
    match node:
        case nodes.Name(name=name) if name not in ("loop", "self"):
            variable = symbols.ref(name)
            return lambda state, value: operator.setitem(state.variables, variable, value)
        case nodes.Tuple(items=[nodes.Name() as left, nodes.Name() as right]):
            assign_left, assign_right = _target(left, symbols), _target(right, symbols)

            def assign_pair(state: Rendering, value: Any) -> None:
                first, second = value
                assign_left(state, first)
                assign_right(state, second)

            return assign_pair
        case nodes.NSRef(name=name, attr=attribute):
            variable = symbols.ref(name)

            def assign_attribute(state: Rendering, value: Any) -> None:
                if not isinstance(namespace := state.variables[variable], Namespace):
                    raise TemplateRuntimeError("cannot assign attribute on non-namespace object")
                namespace[attribute] = value

            return assign_attribute
    raise _Unsupported


def _expression(node: nodes.Node, symbols: Symbols) -> Step:
    if prepare_kind := _EXPRESSIONS.get(type(node)):
        return prepare_kind(node, symbols)
    raise _Unsupported


def _each(expressions: Iterable[nodes.Node], symbols: Symbols) -> Step:
    steps = [_expression(node, symbols) for node in expressions]
    return lambda state: [step(state) for step in steps]


def _constant(node: nodes.Const, _: Symbols) -> Step:
    value = node.value
    return lambda state: value


def _name(node: nodes.Name, symbols: Symbols) -> Step:
    if (name := node.name) == "self":
        raise _Unsupported
    variable = symbols.ref(name)

    def load(state: Rendering) -> Any:
        value = state.variables[variable]
        return state.environment.undefined(name=name) if value is missing else value

    return load


def _tuple(node: nodes.Tuple, symbols: Symbols) -> Step:
    items = _each(node.items, symbols)
    return lambda state: tuple(items(state))


def _dict(node: nodes.Dict, symbols: Symbols) -> Step:
    pairs = [_each((pair.key, pair.value), symbols) for pair in node.items]
    return lambda state: dict([pair(state) for pair in pairs])


def _concat(node: nodes.Concat, symbols: Symbols) -> Step:
    parts = _each(node.nodes, symbols)
    return lambda state: "".join(map(str, parts(state)))


def _unary(node: nodes.UnaryExpr, symbols: Symbols) -> Step:
    apply, operand = _UNARY[node.operator], _expression(node.node, symbols)
    return lambda state: apply(operand(state))


def _binary(name: str, left_node: nodes.Expr, right_node: nodes.Expr, symbols: Symbols) -> Step:
    left, right = _expression(left_node, symbols), _expression(right_node, symbols)
    if name == "and":
        return lambda state: left(state) and right(state)
    if name == "or":
        return lambda state: left(state) or right(state)
    apply = _BINARY[name]
    return lambda state: apply(left(state), right(state))


def _compare(node: nodes.Compare, symbols: Symbols) -> Step:
    if len(node.ops) > 1:
        raise _Unsupported
    return _binary(node.ops[0].op, node.expr, node.ops[0].expr, symbols)


def _conditional(node: nodes.CondExpr, symbols: Symbols) -> Step:
    test, chosen = _expression(node.test, symbols), _expression(node.expr1, symbols)
    hint = f"the inline if-expression on line {node.lineno} evaluated to false and no else section was defined."
    otherwise: Step = _expression(node.expr2, symbols) if node.expr2 else lambda state: Undefined(hint)
    return lambda state: chosen(state) if test(state) else otherwise(state)


def _attribute(node: nodes.Getattr, symbols: Symbols) -> Step:
    owner, name = _expression(node.node, symbols), node.attr
    return lambda state: state.environment.getattr(owner(state), name)


def _item(node: nodes.Getitem, symbols: Symbols) -> Step:
    owner = _expression(node.node, symbols)
    if isinstance(part := node.arg, nodes.Slice):
        bounds = _each((bound or nodes.Const(None) for bound in (part.start, part.stop, part.step)), symbols)
        return lambda state: owner(state)[slice(*bounds(state))]
    key = _expression(part, symbols)
    return lambda state: state.environment.getitem(owner(state), key(state))


def _arguments(node: nodes.Call | nodes.Filter | nodes.Test, symbols: Symbols) -> tuple[Step, Step]:
    named = {keyword.key: _expression(keyword.value, symbols) for keyword in node.kwargs}
    if node.dyn_args or node.dyn_kwargs or len(named) < len(node.kwargs):
        raise _Unsupported
    return _each(node.args, symbols), lambda state: {name: value(state) for name, value in named.items()}


def _call(node: nodes.Call, symbols: Symbols) -> Step:
    callee, (args, kwargs) = _expression(node.node, symbols), _arguments(node, symbols)
    return lambda state: state.environment.call(state.context, callee(state), *args(state), **kwargs(state))


def _filter(node: nodes.Filter | nodes.Test, symbols: Symbols) -> Step:
    """A filter or a test."""
    name, is_test, environment = node.name, isinstance(node, nodes.Test), node.environment
    if not (environment and node.node and name in (environment.tests if is_test else environment.filters)):
        raise _Unsupported
    apply = SandboxedEnvironment.call_test if is_test else SandboxedEnvironment.call_filter
    subject, (args, kwargs) = _expression(node.node, symbols), _arguments(node, symbols)
    return lambda state: apply(state.environment, name, subject(state), args(state), kwargs(state), state.context)


_EXPRESSIONS: dict[type[nodes.Node], Callable[[Any, Symbols], Step]] = {
    nodes.Const: _constant,
    nodes.Name: _name,
    nodes.List: lambda node, symbols: _each(node.items, symbols),
    nodes.Tuple: _tuple,
    nodes.Dict: _dict,
    nodes.Concat: _concat,
    nodes.Compare: _compare,
    nodes.CondExpr: _conditional,
    nodes.Getattr: _attribute,
    nodes.Getitem: _item,
    nodes.Call: _call,
    nodes.Filter: _filter,
    nodes.Test: _filter,
    **dict.fromkeys((nodes.Not, nodes.Neg, nodes.Pos), _unary),
    **dict.fromkeys(
        (nodes.And, nodes.Or, nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Pow),
        lambda node, symbols: _binary(node.operator, node.left, node.right, symbols),
    ),
}
