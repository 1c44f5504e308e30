title: Toast net sales summary
shape: totals
columns:
  net_sales: Net sales
  signed_refunds: {header: Sales refunds, type: decimal, required: header}
  refunds: {sql: abs(signed_refunds)}
# It has no date, so it counts only in a download of one day.
load: {in_download: true}
