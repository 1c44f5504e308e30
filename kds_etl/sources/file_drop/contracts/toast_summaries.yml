title: Toast report that is not loaded
# They come in the same download as the details. Most only add those up, and the rest are about people and cash.
ignore:
  - [Net sales, Gratuity, Tax amount, Tips, Total]
  - [Total cash payments, Cash adjustments, Total cash]
  - [Expected closeout cash, Actual closeout cash]
  - [Tips collected, Tips refunded, Total tips]
  - [Void amount, Void item count]
  - [Unpaid amount]
  - [Tax rate, Tax amount, Taxable amount]
  - [Payment type, Payment sub type, Count, Amount]
  - [Discount, Count, Orders, Amount]
  - [Service charge, Count, Amount]
  - [Day of week, Net sales, Total orders]
  - [Hour of day, Net sales, Total orders]
  - [Service mode, Net sales, Total orders]
  - [Dining option, Orders, Net sales]
  - [Service / day part, Orders, Net sales]
  - [Revenue center, Items, Net sales]
  - [Sales category, Items, Net sales]
  - ["Check #", Payment Type, Amount]
  - ["Order #", Discount Name, Discount Amount]
  - ["Order #", Void Date, Item Name]
  - [Employee, Shift Closed Date]
  - [Employee, Regular Hours, Overtime Hours]
  - [Created Date, Action, Amount, Cash Drawer]
# Toast leaves a report with nothing in it empty, and each user chooses the columns of the others.
names:
  - "* summary.csv"
  - "* (totals).csv"
  - "* Discounts.csv"
  - Cash activity.csv
  - Sales by day.csv
  - DiscountDetails_*.csv
  - EOD_*.csv
  - PaymentDetails_*.csv
  - PayrollExport_*.csv
  - Shifts_*.csv
  - VoidDetails_*.csv
  - cash-mgmt_*.csv
