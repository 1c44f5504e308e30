{#- Fails for each row where the condition is false. A null passes. -#}
{% test holds(model, condition) %}
select 1 as failure from {{ model }} where not ({{ condition }})
{% endtest %}
