# Estimates pi from many short simulations on Slurm. On a login node: holdfast run

params:
  seeds: 200

executors:
  hpc:
    type: slurm                         # add your site's partition and account

actions:
  simulate:
    executor: hpc
    for_each: {range: [1, "${seeds}"]}
    run: awk -v seed="$item" -f simulate.awk > "out/hits/$item"
    outputs: ["out/hits/${item}"]
    pack: 10                            # ten to an allocation, since each takes only a moment
    memory: [100M, 400M]                # the second only after out-of-memory
    timeout: 1m
  combine:                              # small enough for the login node
    needs: simulate
    run: |
      for seed in $(seq "$seeds"); do cat "out/hits/$seed"; done |
        awk '{ hits += $1; darts += $2 } END { print 4 * hits / darts }' > out/pi.txt
    outputs: [out/pi.txt]
