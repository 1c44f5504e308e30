"""The kitchen report: `queries` reads the figures, `findings` judges them, and `charts` and `page` show them."""
