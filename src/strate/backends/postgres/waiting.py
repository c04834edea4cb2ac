"""Waits for a lock on Postgres, but not for ever.

New readers queue behind a statement that waits for a lock. So it waits in turns that grow longer, and lets go
between them, until --lock-timeout has passed. The session's own lock_timeout, if it has one, limits each turn.
"""

TIMEOUT_SETTING = "strate.lock_timeout"
"""In seconds. Each connection is given it as it opens."""

# The error is not lock_not_available, which would be retried.
_BLOCK = """
declare
    patience text := current_setting('lock_timeout');
    longest_ms float := coalesce(1000 * extract(epoch from nullif(patience, '0')::interval), 30000);
    seconds int := nullif(current_setting('{setting}', true), '');
    deadline timestamptz := clock_timestamp() + seconds * interval '1 second';
    wait_ms float := 250;
    {variables}
begin
    loop
        begin
            wait_ms := least(wait_ms * (1.5 + random()), longest_ms);
            wait_ms := least(wait_ms, greatest(1000 * extract(epoch from deadline - clock_timestamp()), 50));
            perform set_config('lock_timeout', greatest(wait_ms, 1)::int::text, true);
            {work}
            exit;
        exception when deadlock_detected or lock_not_available then
            if clock_timestamp() >= deadline then
                raise object_in_use using
                    message = format('%s was still in use after %s s%s.', {name}, seconds, (
                        select ', by process ' || string_agg(distinct pid::text, ', ') from pg_locks
                        where relation = to_regclass({name}) and granted and pid <> pg_backend_pid()
                    )),
                    hint = 'Wait for the query or the run that uses it, or pass a longer --lock-timeout.';
            end if;
            perform pg_sleep(0.02);
        end;
    end loop;
    perform set_config('lock_timeout', patience, true);
end
"""


def waiting_block(name: str, work: str, variables: str = "") -> str:
    """The body of a DO statement. `name` is the relation's, as a text literal, and the rest is PL/pgSQL."""
    return _BLOCK.format(setting=TIMEOUT_SETTING, name=name, work=work, variables=variables)
