{# Models that are files: the rows are copied out, and the model is a view of them. #}

{% materialization external, adapter='duckdb' %}
  {%- set file = dbt.external_file(this, config) -%}
  {%- set view = this.incorporate(type='view') -%}
  {%- set rows = make_temp_relation(this.incorporate(type='table')) -%}
  {%- do run_hooks(pre_hooks, inside_transaction=false) -%}
  {%- do run_hooks(pre_hooks, inside_transaction=true) -%}
  {%- call statement('rows') %}{{ strate.create_table_sql(rows, sql, true) }}{% endcall -%}
  {%- do run_query('copy ' ~ rows ~ ' to ' ~ dbt.external_text(file.location) ~ ' (' ~ file.writing ~ ')') -%}

  {#- With no row, only a single Parquet file would still tell the columns. -#}
  {%- set nulls = [] -%}
  {%- if not run_query('select count(*) from ' ~ rows)[0][0] -%}
    {%- for column in adapter.get_columns_in_relation(rows) -%}
      {%- do nulls.append('cast(null as ' ~ column.data_type ~ ') as ' ~ adapter.quote(column.name)) -%}
    {%- endfor -%}
  {%- endif -%}
  {%- set query = 'select ' ~ nulls | join(', ') ~ ' where false' if nulls else file.query -%}
  {%- do drop_relation_if_exists(load_cached_relation(this)) -%}
  {%- call statement('main') %}{{ strate.create_view_sql(view, query) }}{% endcall -%}
  {%- do run_query(strate.drop_sql(rows)) -%}
  {%- do run_hooks(post_hooks, inside_transaction=true) -%}
  {%- do apply_grants(view, config.get('grants')) -%}
  {%- do persist_docs(view, model) -%}
  {%- do adapter.commit() -%}
  {%- do run_hooks(post_hooks, inside_transaction=false) -%}
  {{ return({'relations': [view]}) }}
{% endmaterialization %}


{# For on-run-start with a database in memory, which has forgotten the views of the models that are not selected. #}
{% macro register_upstream_external_models() -%}
  {%- for node in graph.nodes.values() if node.config.materialized == 'external' and node.unique_id not in selected_resources -%}
    {%- set is_read = graph.nodes.values() | selectattr('unique_id', 'in', selected_resources)
        | map(attribute='depends_on.nodes', default=[]) | sum(start=[]) | select('eq', node.unique_id) | list -%}
    {%- if execute and is_read -%}
      {%- set view = api.Relation.create(node.database, node.schema, node.alias, type='view') -%}
      {%- do adapter.create_schema(view) -%}
      {%- do run_query(strate.create_view_sql(view, dbt.external_file(view, node.config).query)) -%}
    {%- endif -%}
  {%- endfor -%}
{%- endmacro %}


{# Where a model's file is, COPY's options for it, and the query that reads it. #}
{% macro external_file(relation, config) -%}
  {%- set options = {} -%}
  {%- for key, value in (config.get('options') or {}).items() | list + [('format', config.get('format')), ('delimiter', config.get('delimiter'))] -%}
    {%- do options.update({key | lower: render(value | string)}) if value is not none -%}
  {%- endfor -%}
  {%- set is_folder = 'partition_by' in options or options.get('per_thread_output', '') | lower in ('true', '1') -%}
  {%- set usual = (target.external_root or '.') ~ '/' ~ relation.identifier ~ ('' if is_folder else '.' ~ options.get('format', 'parquet')) -%}
  {%- set location = render(config.get('location') or usual) -%}
  {%- set ending = modules.re.search('\\.(\\w+?)(\\.gz|\\.zst)?$', location | lower) -%}
  {%- set format = (options.get('format') or (ending and ending.group(1)) or ('csv' if 'delimiter' in options else 'parquet')) | lower -%}
  {%- if format not in ('parquet', 'csv', 'json') -%}
    {%- do exceptions.raise_compiler_error("An external model cannot have the format '" ~ format ~ "'. Set format to parquet, csv or json.") -%}
  {%- endif -%}

  {%- set writing, reading = [], {} -%}
  {%- for key, value in dict(options, format=format).items() -%}
    {%- if key in ('delimiter', 'quote', 'escape', 'null') -%}
      {%- set text = value[1:-1] if value | length > 1 and value[0] == value[-1] == "'" else value -%}
      {%- do writing.append(key ~ ' ' ~ dbt.external_text(text)) -%}
      {%- do reading.update({{'delimiter': 'delim', 'null': 'nullstr'}.get(key, key): text}) -%}
    {%- else -%}
      {%- do writing.append(key ~ ' ' ~ ('(' ~ value.strip('()') ~ ')' if key == 'partition_by' else value)) -%}
    {%- endif -%}
  {%- endfor -%}
  {%- do reading.update(config.get(format ~ '_read_options') or {}) -%}
  {%- set arguments = [dbt.external_text(location ~ ('/**/*.' ~ format if is_folder else ''))] -%}
  {%- for key, value in reading.items() -%}
    {%- do arguments.append(key ~ ' = ' ~ (dbt.external_text(value) if value is string else value)) -%}
  {%- endfor -%}
  {%- set query = 'select * from read_' ~ format ~ '(' ~ arguments | join(', ') ~ ')' -%}
  {{ return({'location': location, 'writing': writing | join(', '), 'query': query}) }}
{%- endmacro %}


{% macro external_text(text) -%}
  '{{ text | replace("'", "''") }}'
{%- endmacro %}
