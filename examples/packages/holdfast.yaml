# An ETL over this machine's own package database: what takes the disk, and what is needed most.
params:
  top: 8                          # rows in each table of the report
  source: /var/lib/dpkg/status

env:
  LC_ALL: C

defaults:
  timeout: 5m

actions:
  extract:
    description: Split the package database by section
    run: |
      rm -rf out/raw && mkdir out/raw
      awk -f extract.awk "$source" | sort > out/sections.txt
    outputs: [out/raw, out/sections.txt]

  transform:
    description: Turn each section's records into rows
    needs: extract
    for_each: {lines: out/sections.txt}
    run: awk -f transform.awk "out/raw/$item" > "out/rows/$item.tsv"
    outputs: ["out/rows/${item}.tsv"]
    retries: 1
    retry_delay: 1s

  load:
    description: Load the rows into SQLite, in one transaction
    needs: transform
    run: |
      while read -r section; do cat "out/rows/$section.tsv"; done < out/sections.txt > out/all.tsv
      sqlite3 -bail out/packages.db < load.sql
    outputs: [out/packages.db]
    locks: [warehouse]

  report:
    description: Write out/report.txt
    needs: load
    # printf makes sure that what goes into the SQL is a number.
    run: |
      rows=$(printf %d "$top")
      sqlite3 -bail -readonly -cmd ".parameter set :top $rows" out/packages.db < report.sql > out/report.txt
    outputs: [out/report.txt]
    locks: [warehouse]

pipelines:
  nightly: [extract, transform, load, report]
