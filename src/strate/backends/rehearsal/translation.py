"""A cloud warehouse's SQL as DuckDB's, or an error that names what cannot be carried over."""

from collections.abc import Callable, Sequence

import msgspec
import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError

import strate.sql.parsing  # noqa: F401  (it quiets sqlglot's log)
from strate.backends.rehearsal.corrections import Correction, correct
from strate.backends.rehearsal.skipping import is_skipped
from strate.errors import StrateError
from strate.sql.tokens import code_tokens

_KEPT_PROPERTIES = (exp.TemporaryProperty, exp.ReturnsProperty, exp.LanguageProperty, exp.LikeProperty)


class Translation(msgspec.Struct, frozen=True):
    dialect: str
    corrections: Sequence[Correction]
    database: str | None
    """The target's database, which is the file's catalog."""
    catalog: str
    on_skip: Callable[[str], None]

    def schema(self, database: str | None, schema: str) -> str:
        is_own = not database or database.lower() == (self.database or "").lower()
        return schema if is_own or schema.lower() == "information_schema" else f"{database}__{schema}"

    def statements(self, sql: str) -> list[str]:
        dialect = sqlglot.Dialect.get_or_raise(self.dialect)
        try:
            tokens = dialect.tokenize(sql)
            ends = [token.start for token in tokens if token.token_type is sqlglot.TokenType.SEMICOLON]
            texts = (sql[start + 1 : end] for start, end in zip([-1, *ends], [*ends, len(sql)], strict=True))
            return [translated for text in texts if (translated := self._statement(text))]
        except ParseError as error:
            first = error.errors[0] if error.errors else {}
            place = (
                f"{first.get('start_context', '')[-40:]}{first.get('highlight', '')}{first.get('end_context', '')[:40]}"
            )
            raise _untranslatable(f"{first.get('description', error)}, at `{' '.join(place.split())}`") from None
        except (SqlglotError, RecursionError) as error:
            raise _untranslatable(str(error)) from None

    def _statement(self, text: str) -> str | None:
        tokens = list(code_tokens(text, self.dialect))
        if not tokens:
            return None
        if is_skipped(tokens):
            self.on_skip(f"{tokens[0].word.upper()} statements")
            return None
        tree = sqlglot.parse_one(text, self.dialect)
        if isinstance(tree, exp.Command | exp.Declare | exp.Set):
            raise _untranslatable(f"the statement `{' '.join(tree.sql(self.dialect, comments=False).split()[:6])}`")
        correct(tree, self.corrections)
        for properties in tree.find_all(exp.Properties):
            properties.set(
                "expressions", [kept for kept in properties.expressions if isinstance(kept, _KEPT_PROPERTIES)]
            )
        tables = {tuple(part.name.lower() for part in table.parts) for table in tree.find_all(exp.Table)}
        for name in list(tree.find_all(exp.Table, exp.Column)):
            # A column of four parts may instead be a path into a struct.
            is_placed = isinstance(name, exp.Table) or isinstance(name.parent, exp.Comment)
            place = tuple(name.text(part).lower() for part in ("catalog", "db", "table"))
            if place[0] and (is_placed or place in tables):
                self._move_into_file(name)
        return tree.sql("duckdb", unsupported_level=ErrorLevel.RAISE, comments=False)

    def _move_into_file(self, name: exp.Expr) -> None:
        schema = self.schema(name.text("catalog"), name.text("db"))
        catalog = None if schema.lower() == "information_schema" else exp.to_identifier(self.catalog, quoted=True)
        name.set("db", exp.to_identifier(schema, quoted=True))
        name.set("catalog", catalog)
        name.meta.pop("quoted_table", None)


def _untranslatable(construct: str) -> StrateError:
    hint = "Rewrite that part, or exclude the model from the rehearsal."
    return StrateError(f"--local cannot translate this SQL: {construct.strip().rstrip('.')}.", hint=hint)
