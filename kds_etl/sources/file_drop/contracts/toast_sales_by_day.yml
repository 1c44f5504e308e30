title: Toast sales by day
shape: totals
columns:
  date: yyyyMMdd
  net_sales: Net sales
load: {in_download: true}
