{# Text on BigQuery. #}

{% macro bigquery__hash(field) -%}
  to_hex(md5(cast({{ field }} as string)))
{%- endmacro %}

{% macro bigquery__snapshot_hash_arguments(args) -%}
  {%- set parts = [] -%}
  {%- for arg in args -%}
    {%- do parts.append('coalesce(cast(' ~ arg ~ " as string), '')") -%}
  {%- endfor -%}
  to_hex(md5({{ parts | join(" || '|' || ") }}))
{%- endmacro %}

{% macro bigquery__position(substring_text, string_text) -%}
  strpos({{ string_text }}, {{ substring_text }})
{%- endmacro %}

{% macro bigquery__split_part(string_text, delimiter_text, part_number) -%}
  {%- set parts = 'split(' ~ string_text ~ ', ' ~ delimiter_text ~ ')' -%}
  {%- if part_number is number and part_number < 0 -%}
    array_reverse({{ parts }})[safe_offset({{ -part_number - 1 }})]
  {%- else -%}
    {{ parts }}[safe_offset({{ part_number }} - 1)]
  {%- endif -%}
{%- endmacro %}

{% macro bigquery__escape_single_quotes(expression) -%}
  {{ expression | replace("'", "\\'") }}
{%- endmacro %}
