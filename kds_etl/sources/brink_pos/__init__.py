"""PAR Brink POS: orders and kitchen bump times, pulled one location and business date at a time."""
