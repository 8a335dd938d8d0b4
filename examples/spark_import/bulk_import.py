"""Imports CSV files with a `key` column into one partition of a Parquet table, sorted by key."""

import json
import sys

from pyspark.sql import SparkSession

table, files, settings, output = sys.argv[1:]
builder = SparkSession.builder.appName(f"import into {table}")
for name, value in json.loads(settings).items():
    builder = builder.config(name, value)
spark = builder.getOrCreate()

# Messages name files as "bucket/key".
paths: list[str] = [path if path.startswith("/") else f"s3://{path}" for path in json.loads(files)]
rows = spark.read.csv(paths, header=True).dropDuplicates().sort("key").cache()
# Overwriting makes a retry harmless.
rows.write.parquet(output, mode="overwrite")
print(f"imported {rows.count()} rows into {table}")
