# Each message on the queue becomes a Spark job on a standing EMR cluster:
#
#   {"id": "2027-01-02-a", "tableName": "events", "files": ["example-etl/in/a.csv"]}
#
# Put in your own queue, bucket and cluster, then: holdfast check --executors && holdfast serve

params:
  id:
  tableName:
  files:                                # a JSON list
  sparkConf: "{}"                       # a JSON object

executors:
  spark:
    type: emr
    region: us-east-1
    job_store: s3://example-etl/holdfast
    cluster_name: imports

intakes:
  imports:
    type: sqs
    queue_url: https://sqs.us-east-1.amazonaws.com/123456789012/imports
    target: bulk_import
    key: id                             # a message that is sent twice runs once

actions:
  bulk_import:
    executor: spark
    files: bulk_import.py
    env:
      OUTPUT: s3://example-etl/tables/${tableName}/import=${id}
    run: spark-submit --deploy-mode cluster bulk_import.py "$tableName" "$files" "$sparkConf" "$OUTPUT"
    outputs: ["s3://example-etl/tables/${tableName}/import=${id}/_SUCCESS"]
    locks: ["import-${id}"]             # imports go side by side
    timeout: 2h
    retries: 1
