# A cohort that grows each week. Only new samples are worked on, and then the merge.
#
#   ./new-samples.sh 1 2000 && holdfast run
#   ./new-samples.sh 2001 2010 && holdfast run      # 10 trims, 10 counts and the merge

params:
  min_length: 20                        # another value reruns everything

defaults:
  reuse: true

actions:
  list_samples:
    reuse: false
    run: basename -s .txt raw/*.txt > out/samples.txt
    outputs: [out/samples.txt]

  trim:
    for_each: {lines: out/samples.txt}
    files: ["raw/${item}.txt"]          # a sample that is sequenced again is redone
    run: awk -v least="$min_length" 'length >= least' "raw/$item.txt" > "out/trimmed/$item.txt"
    outputs: ["out/trimmed/${item}.txt"]

  count:
    for_each: {action: trim}            # each sample waits only for its own trim
    files: [count.awk]
    run: awk -f count.awk "out/trimmed/$item.txt" > "out/counts/$item.tsv"
    outputs: ["out/counts/${item}.tsv"]

  merge:
    needs: count
    run: |
      while read -r sample; do
        printf '%s\t%s\n' "$sample" "$(< "out/counts/$sample.tsv")"
      done < out/samples.txt > out/cohort.tsv
    outputs: [out/cohort.tsv]

pipelines:
  weekly:
    actions: [list_samples, trim, count, merge]
    schedule: "0 6 * * mon"
