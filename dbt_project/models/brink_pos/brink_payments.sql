with payments as (
    {{ pulled_rows('brink_pos', 'payments', 'GetOrders', dated_by=('orders', 'order_id')) }}
)

select
    payments.location_id,
    payments.order_id,
    payments.payment_id,
    payments.tender_id,
    payments.amount,
    payments.tip_amount,
    payments.is_deleted,
    not payments.is_deleted as is_live,
    payments.service_date,
    payments.tenant_id,
    payments.business_date,
    payments._etl_source_type,
    payments._etl_batch_id
from payments
