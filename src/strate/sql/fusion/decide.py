"""From a model's SQL to its kind of fusion."""

from sqlglot.tokenizer_core import TokenType

from strate.sql.fusion import BATCH_KEY, DeclinedError, Fusion, Subject
from strate.sql.fusion.analysis import Analysis
from strate.sql.fusion.editing import NOT_FAITHFUL, SelectText, edited, without_key
from strate.sql.fusion.widening import passes_on_event_time
from strate.sql.holes import HOLE
from strate.sql.lineage import Lineage
from strate.sql.parsing import UnreadableError, filtered_input, parse_query


def decide(subject: Subject) -> Fusion:
    try:
        return _fused(subject)
    except DeclinedError as reason:
        return Fusion("none", str(reason))
    except UnreadableError as reason:
        return Fusion("none", f"its SQL cannot be analysed: {reason}")
    except RecursionError:
        return Fusion("none", "its SQL cannot be analysed: it is nested too deeply")
    except (KeyError, IndexError):
        # The tokens are not laid out as the tree suggests.
        return Fusion("none", NOT_FAITHFUL)


def _fused(subject: Subject) -> Fusion:
    sql = subject.sql
    query, tokens = parse_query(sql, subject.dialect)
    if BATCH_KEY in sql.lower() or any(token.token_type is TokenType.PIPE_GT for token in tokens):
        raise DeclinedError(NOT_FAITHFUL)
    if any(token.token_type is not TokenType.VAR and HOLE.search(token.text) for token in tokens):
        raise DeclinedError("a filtered input is printed inside quotes, where its bounds become a value")
    times = {number: [name.lower()] for number, name in enumerate(subject.input_times)}
    lineage = Lineage(query, lambda number: times.get(number, ()))
    analysis = Analysis(query, lineage, subject)
    if analysis.output is None or (subject.may_widen and passes_on_event_time(lineage, subject.event_time)):
        return Fusion("widened")
    edits = [
        edit
        for found in analysis.additions
        for edit in SelectText(sql, tokens, found.select).with_key(found, subject.dialect)
    ]
    try:
        faithful = without_key(parse_query(edited(sql, edits), subject.dialect)[0]) == query
    except UnreadableError:
        faithful = False
    if not faithful:
        raise DeclinedError(NOT_FAITHFUL)
    reads = []
    for place, select in enumerate(analysis.reads):
        edit, name = SelectText(sql, tokens, select).read(f"strate_read_{place}_")
        edits.append(edit)
        reads.append((filtered_input(select) or 0, name))
    return Fusion("keyed", sql=edited(sql, edits), reads=tuple(reads))
