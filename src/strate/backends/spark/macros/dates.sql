{# Dates and the clock on Spark and Databricks. #}

{% macro spark__dateadd(datepart, interval, from_date_or_timestamp) -%}
  timestampadd({{ datepart }}, {{ interval }}, {{ from_date_or_timestamp }})
{%- endmacro %}

{# Counts the boundaries crossed. Weeks begin on Monday. #}
{% macro spark__datediff(first_date, second_date, datepart) -%}
  {%- set part = datepart | lower -%}
  {%- if part == 'day' -%}
    datediff({{ second_date }}, {{ first_date }})
  {%- else -%}
    timestampdiff({{ part }}, date_trunc('{{ part }}', {{ first_date }}), date_trunc('{{ part }}', {{ second_date }}))
  {%- endif -%}
{%- endmacro %}

{% macro spark__current_timestamp() -%}
  current_timestamp()
{%- endmacro %}

{% macro spark__current_timestamp_in_utc_backcompat() -%}
  to_utc_timestamp(current_timestamp(), current_timezone())
{%- endmacro %}
