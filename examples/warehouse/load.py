"""Replaces one day of the orders table, in one transaction, so that a rerun is harmless."""

import csv
import os
import sqlite3
import sys

database, source, day = sys.argv[1:]
with open(source, newline="", encoding="utf-8-sig") as file:
    orders: list[tuple[str, str, float]] = [
        (day, customer, float(amount)) for customer, amount in csv.reader(file)
    ]
# `extract` has passed this on.
if len(orders) != int(os.environ["ORDERS"]):
    sys.exit(f"{source} has {len(orders)} orders, not {os.environ['ORDERS']}")

with sqlite3.connect(database) as warehouse:
    warehouse.execute("CREATE TABLE IF NOT EXISTS orders (day TEXT, customer TEXT, amount REAL)")
    warehouse.execute("DELETE FROM orders WHERE day = ?", (day,))
    warehouse.executemany("INSERT INTO orders VALUES (?, ?, ?)", orders)
print(f"loaded {len(orders)} orders of {day}")
