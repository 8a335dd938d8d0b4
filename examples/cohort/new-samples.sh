#!/usr/bin/env bash
# Stands in for the sequencer: new-samples.sh FIRST LAST writes random reads into raw/.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p raw
awk -v first="$1" -v last="$2" 'BEGIN {
  for (sample = first; sample <= last; sample++) {
    srand(sample)
    file = sprintf("raw/s%04d.txt", sample)
    for (reads = 0; reads < 20; reads++) {
      for (bases = 10 + rand() * 40; bases > 0; bases--) printf "%s", substr("ACGT", 1 + int(rand() * 4), 1) > file
      print "" > file
    }
    close(file)
  }
}'
