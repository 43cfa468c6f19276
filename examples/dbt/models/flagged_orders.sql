{{ config(materialized="table") }}

with orders_to_audit as (select * from {{ ref("orders") }})

select *
from robust_audit('orders_to_audit', y := 'total', x := 'quantity', by := 'product')
where robust_outlier
