"""The interpreter against Jinja's compiler: the same text, the same calls, and the same errors at the same lines."""

from random import Random

import pytest

from strate.errors import StrateError
from strate.templating import interpreter, sandbox

VARIABLES = ("a", "b", "items", "unknown")
OPERATORS = ("+", "-", "*", "/", "//", "%", "~", "==", "!=", "<", "<=", ">", ">=", "in", "not in", "and", "or")
EXPRESSIONS = (
    *("[E, E]", "(E, E)", "{'k': E, 'l': E}", "(not E)", "(-V)", "(+V)", "(V ** 2)", "(E if E)", "(E if E else E)"),
    *("V.real", "V.__class__", "V[E]", "V[1:]", "V[:E:2]", "loop.index", "loop.last", "state.n", "items.append(1)"),
    *("spy(E, key=E)", "spy(E)", "V()", "'{}'.format(E)", "(E | default(E, boolean=true))", "(V | length)"),
    *("(V | map('string') | join('-'))", "(E is defined)", "(E is not string)", "(V is divisibleby(2))"),
)
STATEMENTS = (
    *("text\r\n", " {#- note #} ", "{% raw %}{{ raw }}{% endraw %}", "{{ E }}", "{{ V }}", "{{- V -}}\n", "{% do E %}"),
    *("{% set V = E %}", "{% set V, V = E, E %}", "{% set state.n = E %}", "{% set V %}B{% endset %}"),
    *("{% if E %}B{% endif %}", "{% if E %}B\n{% elif E %}B{% else %}B{% endif %}"),
    *("{% for V in [E, E] %}B{% endfor %}", "{% for V in 'xy' %}\nB{{ ',' if not loop.last }}{% endfor %}"),
    "{% for V, V in [(1, 2), E] %}B{% endfor %}",
)


def expand(random, pattern, depth):
    """In a pattern, V is a variable, E an expression and B a block."""

    def part(letter):
        if letter == "V":
            return random.choice(VARIABLES)
        if letter == "B":
            statements = random.choices(STATEMENTS, k=random.randint(1, 3)) if depth else ["{{ V }}"]
            return "\n".join(expand(random, statement, max(depth - 1, 0)) for statement in statements)
        if letter != "E":
            return letter
        choices = ["V", "V", "0", "2", "'x'", "none"]
        if depth:
            choices += [*random.choices(EXPRESSIONS, k=4), f"(V {random.choice(OPERATORS)} E)"]
        return expand(random, random.choice(choices), max(depth - 1, 0))

    return "".join(map(part, pattern))


class Names(dict):
    """Notes each look-up and each call of `spy`."""

    def __init__(self):
        self.seen = []
        state = sandbox.JINJA_GLOBALS["namespace"](n=0)
        super().__init__(a=1, b="xy", items=[1, 2], state=state, spy=self.spy)

    def spy(self, *args, **kwargs):
        self.seen.append(repr((args, kwargs)))
        return len(args)

    def get(self, name, default=None):
        self.seen.append(name)
        return super().get(name, default)


def outcome(source, parsing):
    names = Names()
    try:
        text = sandbox.render(source, names, "m.sql", 1, parsing=parsing)
    except StrateError as error:
        text = str(error)
    return text, names.seen


def compiled_outcome(source, parsing, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, "_interpreted", lambda *_: None)
        return outcome(source, parsing)


@pytest.mark.parametrize("parsing", [False, True])
def test_random_templates_render_as_they_do_compiled(parsing, monkeypatch):
    random = Random(int(parsing))
    for _ in range(400):
        source = expand(random, "B{{ V }}", 3)
        assert interpreter.prepare(sandbox._tree(source))
        assert outcome(source, parsing) == compiled_outcome(source, parsing, monkeypatch), source


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{% for n in items if n > 1 %}{{ n }}{% endfor %}", "2"),
        ("{% for n in [] %}{% else %}none{% endfor %}", "none"),
        ("{% for n in items %}{{ n }}{% break %}{% endfor %}", "1"),
        ("{% macro twice(n) %}{{ n * 2 }}{% endmacro %}{{ twice(2) }}", "4"),
        ("{% set x | upper %}a{% endset %}{{ x }}", "A"),
        ("{{ 0 < a < 2 }} {{ spy(*items) }}", "True 2"),
        ("{% if false %}{{ a | no_such_filter }}{% endif %}ok", "ok"),
    ],
)
def test_other_templates_are_compiled(source, text):
    assert outcome(source, parsing=False)[0] == text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{% if a %}\n{% for n in items %}\n{{ n.real() }}{% endfor %}{% endif %}", "m.sql:3: TypeError"),
        ("\n{% set b.n = 1 %}", "m.sql:2: cannot assign attribute on non-namespace object"),
        ("\n{{ b.__class__.mro() }}", "m.sql:2: access to attribute '__class__'"),
        ("\n{{ a | no_such_filter }}", "m.sql:2: The Jinja is not valid"),
    ],
)
def test_an_error_names_its_line(source, message):
    assert outcome(source, parsing=False)[0].startswith(message)
