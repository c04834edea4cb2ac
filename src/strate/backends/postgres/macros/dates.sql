{# Dates and the clock on Postgres. #}

{% macro postgres__dateadd(datepart, interval, from_date_or_timestamp) -%}
  {%- set step = '3 month' if datepart | lower == 'quarter' else '1 ' ~ datepart -%}
  ({{ from_date_or_timestamp }} + interval '{{ step }}' * ({{ interval }}))
{%- endmacro %}

{# Counts the boundaries crossed. Weeks begin on Sunday. #}
{% macro postgres__datediff(first_date, second_date, datepart) -%}
  {%- set part = datepart | lower -%}
  {%- set start = 'cast(' ~ first_date ~ ' as timestamp)' -%}
  {%- set end = 'cast(' ~ second_date ~ ' as timestamp)' -%}
  {%- set days = '(cast(' ~ end ~ ' as date) - cast(' ~ start ~ ' as date))' -%}
  {%- set in_a_year = {'year': 1, 'quarter': 4, 'month': 12} -%}
  {%- set in_seconds = {'hour': '3600', 'minute': '60', 'second': '1', 'millisecond': '0.001', 'microsecond': '0.000001'} -%}
  {%- if part == 'day' -%}
    {{ days }}
  {%- elif part == 'week' -%}
    cast(({{ days }} + date_part('dow', {{ start }}) - date_part('dow', {{ end }})) / 7 as integer)
  {%- elif part in in_a_year -%}
    ((date_part('year', {{ end }}) - date_part('year', {{ start }})) * {{ in_a_year[part] }}
    {%- if part != 'year' %} + date_part('{{ part }}', {{ end }}) - date_part('{{ part }}', {{ start }}){% endif %})
  {%- elif part in in_seconds -%}
    cast(extract(epoch from date_trunc('{{ part }}', {{ end }}) - date_trunc('{{ part }}', {{ start }}))
      / {{ in_seconds[part] }} as double precision)
  {%- else -%}
    {%- do exceptions.raise_compiler_error("datediff has no unit '" ~ datepart ~ "' on Postgres.") -%}
  {%- endif -%}
{%- endmacro %}

{% macro postgres__current_timestamp() -%}
  now()
{%- endmacro %}

{% macro postgres__current_timestamp_in_utc_backcompat() -%}
  timezone('utc', {{ current_timestamp() }})
{%- endmacro %}

{% macro postgres__snapshot_get_time() -%}
  cast({{ current_timestamp() }} as timestamp)
{%- endmacro %}
