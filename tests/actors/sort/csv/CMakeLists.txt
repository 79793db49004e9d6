troupe_pytest(test_csv_input.py test_csv_meaning.py test_csv_order.py)
