-- A month of generated orders. With --vars '{slip: 100}', one total of the last day is in cents.
{{ config(materialized="table") }}

select
    order_id,
    current_date - 29 + (order_id // 200)::int as day,
    'product ' || (order_id % 5) as product,
    1 + order_id % 7 as quantity,
    round(quantity * (10 + order_id % 5) * (1 + sin(order_id * order_id) / 50), 2)
    * if(order_id = 5900, {{ var("slip", 1) }}, 1) as total
from range(6000) as orders (order_id)
