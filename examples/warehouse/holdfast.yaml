# Loads yesterday's orders from a shop's API into a warehouse, each night at two in Paris.
#
#   holdfast serve                                              # fires the schedule
#   holdfast submit --dates 2027-01-01..2027-01-31 --key jan    # a backfill
#
# Put the API's token in shop.token, and a chat webhook's address in $ALERT_WEBHOOK.

params:
  shop: https://shop.example.com

actions:
  extract:
    secrets:
      TOKEN: {file: shop.token}
    # curl reads the header from its input, since anyone can see a command line.
    run: |
      echo "Authorization: Bearer $TOKEN" |
        curl --fail --silent --show-error --header @- "$shop/orders/$date.csv" > "out/staging/$date.csv"
      echo "ORDERS=$(grep -c . "out/staging/$date.csv")" >> "$HOLDFAST_OUTPUT"
    outputs: ["out/staging/${date}.csv"]
    locks: ["orders-${date}"]
    timeout: 10m
    retries: 2
    retry_delay: 1s

  load:
    needs: extract
    run: [python3, load.py, out/warehouse.db, "out/staging/${date}.csv", "${date}"]
    locks: [warehouse]

  alert:
    secrets:
      WEBHOOK: {env: ALERT_WEBHOOK}
    run: |
      { echo "The load of $date $HOLDFAST_RESULT."; cat "$HOLDFAST_SUMMARY"; } |
        curl --fail --silent --show-error --data-binary @- --config <(echo "url = $WEBHOOK")

  keep_staging_small:
    run: find out/staging -name '*.csv' -mtime +30 -delete

pipelines:
  nightly:
    actions: [extract, load]
    params:
      date:
    schedule: "0 2 * * *"
    timezone: Europe/Paris
    catch_up: all                       # every day is loaded, however long serve was down
    on_failure: alert
    finally: keep_staging_small
