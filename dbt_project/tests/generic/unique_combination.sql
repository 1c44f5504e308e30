{% test unique_combination(model, columns) %}
select {{ quoted_names(columns) }}
from {{ model }}
group by {{ quoted_names(columns) }}
having count(*) > 1
{% endtest %}
