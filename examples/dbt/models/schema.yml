models:
  - name: orders
    columns:
      - name: total
        data_tests:
          - robust_check:
              name: order_totals
              arguments: {x: quantity, by: product, batch: day, key: order_id}
              config: {store_failures: true}
