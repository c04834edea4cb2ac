{# Date arithmetic on DuckDB. #}

{% macro duckdb__date(year, month, day) -%}
  make_date({{ year }}, {{ month }}, {{ day }})
{%- endmacro %}

{% macro duckdb__dateadd(datepart, interval, from_date_or_timestamp) -%}
  ({{ from_date_or_timestamp }} + interval 1 {{ datepart }} * cast({{ interval }} as bigint))
{%- endmacro %}

{% macro duckdb__datediff(first_date, second_date, datepart) -%}
  {%- set start = 'cast(' ~ first_date ~ ' as timestamp)' -%}
  {%- set end = 'cast(' ~ second_date ~ ' as timestamp)' -%}
  {%- if datepart == 'week' -%}
    {#- Weeks begin on Sunday. Going back to the same weekday counts one week more, as it does in dbt. -#}
    ((date_diff('day', {{ start }}, {{ end }}) + dayofweek({{ start }}) - dayofweek({{ end }})) // 7
      - cast({{ start }} > {{ end }} and dayofweek({{ start }}) = dayofweek({{ end }}) as integer))
  {%- else -%}
    date_diff('{{ datepart }}', {{ start }}, {{ end }})
  {%- endif -%}
{%- endmacro %}

{% macro duckdb__last_day(date, datepart) -%}
  {{ dbt.default_last_day(date, datepart) }}
{%- endmacro %}
