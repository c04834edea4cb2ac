{# Aggregates and arrays on Spark and Databricks. #}

{% macro spark__any_value(expression) -%}
  first({{ expression }})
{%- endmacro %}

{# LISTAGG came only with Spark 4 and takes no limit, so the values are sorted as an array. #}
{% macro spark__listagg(measure, delimiter_text="','", order_by_clause=none, limit_num=none) -%}
  {%- set values = 'collect_list(' ~ measure ~ ')' -%}
  {%- if order_by_clause -%}
    {%- set order = modules.re.fullmatch('(?is)\\s*order\\s+by\\s+(.+?)(?:\\s+(asc|desc))?\\s*', order_by_clause) -%}
    {%- if not order or modules.re.search('(?i)\\b(asc|desc|nulls)\\b', order.group(1)) or (order.group(2) and ',' in order.group(1)) -%}
      {%- if limit_num -%}
        {%- do exceptions.raise_compiler_error('On Spark, listagg with a limit sorts by one key, or ascending by several.') -%}
      {%- endif -%}
      {%- do return('listagg(' ~ measure ~ ', ' ~ delimiter_text ~ ') within group (' ~ order_by_clause ~ ')') -%}
    {%- endif -%}
    {%- set entry = "named_struct('place', struct(" ~ order.group(1) ~ "), 'item', " ~ measure ~ ')' -%}
    {%- set ascending = 'false' if (order.group(2) or '') | lower == 'desc' else 'true' -%}
    {%- set values = 'transform(sort_array(collect_list(if(' ~ measure ~ ' is null, null, ' ~ entry ~ ')), ' ~ ascending ~ '), sorted_entry -> sorted_entry.item)' -%}
  {%- endif -%}
  array_join({{ 'slice(' ~ values ~ ', 1, ' ~ limit_num ~ ')' if limit_num else values }}, {{ delimiter_text }})
{%- endmacro %}

{% macro spark__array_construct(inputs=[], data_type='integer') -%}
  {{ 'array(' ~ inputs | join(', ') ~ ')' if inputs | length else 'cast(array() as array<' ~ data_type ~ '>)' }}
{%- endmacro %}

{% macro spark__array_append(array, new_element) -%}
  concat({{ array }}, array({{ new_element }}))
{%- endmacro %}

{% macro spark__array_concat(array_1, array_2) -%}
  concat({{ array_1 }}, {{ array_2 }})
{%- endmacro %}
