"""Reading the files that users write."""

import pytest

ACTION = "actions:\n  a:\n    run: touch ran\n"

EMR = ACTION + "executors:\n  e:\n    type: emr\n    job_store: s3://b/p\n"
SLURM = ACTION + "executors:\n  e:\n    type: slurm\n"
POOL = EMR + "    pool: etl\n    cluster:\n      ReleaseLabel: "
INTAKE = ACTION + "intakes:\n  i:\n    type: sqs\n    queue_url: https://q/1/q\n"

MISTAKES = [
    (ACTION + "    retrys: 2", "4:5", "did you mean 'retries'"),
    (ACTION + "    run: ls", "4:5", "repeated key 'run'; it is also on line 3"),
    (ACTION + "action: {}", "4:1", "did you mean 'actions'"),
    (ACTION + "    retries: -1", "4:14", "whole number from 0 up, not '-1'"),
    (ACTION + "    timeout: soon", "4:14", "a duration"),
    (ACTION + "    enabled: maybe", "4:14", "true or false"),
    (ACTION + "    needs: [aa]", "4:13", "no action 'aa'; did you mean 'a'"),
    (ACTION + "    needs: b\n  b: {run: x, needs: a}", "5:3", "cycle: a -> b -> a"),
    (ACTION + "  b: {run: x, needs: a}\npipelines: {p: [b, a]}", "5:20", "cycle: b -> a -> b"),
    (ACTION + "pipelines: {p: [a, a]}", "4:20", "twice"),
    (ACTION + "pipelines: {a: [a]}", "4:13", "both a pipeline and an action"),
    (ACTION + "    test: {echo: x}", "4:11", "both run and test"),
    (ACTION + "  b: {needs: a}", "4:3", "needs run or test"),
    (ACTION + "    outputs: ['${day}']", "4:15", "'day' is not declared"),
    (ACTION + "    outputs: ['${item}']", "4:15", "without for_each"),
    (ACTION + "    outputs: ['${open']", "4:15", "must be followed by a name"),
    (ACTION + "    outputs: [x${y}]", "4:17", "put ${...} in quotes"),
    (ACTION + '    locks: ["a\\nb"]', "4:12", "control character"),
    (ACTION + "    for_each: {lines: f}\n    locks: ['${item}']", "5:12", "before the lines"),
    (ACTION + "    for_each: [x, y, x]", "4:22", "repeated item 'x'"),
    (ACTION + "    for_each: {range: [5, 1]}", "4:23", "runs backwards"),
    (ACTION + "    for_each: {range: [1, 10000001]}", "4:23", "10 million jobs"),
    (ACTION + "    locks: wh-$d\nparams: {d: 1}", "4:12", "write ${d}"),
    (ACTION + "    env: {PATH: 'bin:$PATH'}", "4:17", "$PATH is not replaced"),
    (ACTION + "    executor: hpc", "4:15", "unknown executor"),
    (ACTION + "    outputs: hdfs://x", "4:14", "cannot be verified"),
    (EMR, "5:3", "exactly one of cluster_id, cluster_name and pool"),
    (EMR + "    cluster_id: nightly", "8:17", "must be like j-"),
    (EMR + "    cluster_id: j-1\n    max_clusters: 2", "9:19", "is for a pool"),
    (EMR + "    pool: a,b", "8:11", "a pool's name"),
    (EMR + "    pool: a\n    idle_timeout: 30s", "9:19", "from 1m to 7d"),
    (EMR + "    pool: a\n    region: x.example/", "9:13", "like us-east-1"),
    (EMR.replace("s3://b/p", "s3://b?x/p") + "    pool: a", "7:16", "s3://BUCKET/PREFIX"),
    (POOL + "emr-6.0.1", "10:21", "shut itself down"),
    (POOL + "emr-5.29.0", "10:21", "from emr-5.30.0"),
    (POOL + "emr-7.5.0\n      Instances: {TerminationProtected: yes}", "11:41", "never shut down"),
    (POOL + "emr-7.5.0\n      AutoTerminationPolicy: {}", "11:30", "idle_timeout"),
    (POOL + "emr-7.5.0\n      Tags: [{Key: __mrjob_pool_lock}]", "11:14", "holdfast sets the tag"),
    (POOL + "emr-7.5.0\n      ServiceRoll: x", "11:7", "did you mean 'ServiceRole'"),
    (POOL + "emr-7.5.0\n      StepConcurrencyLevel: many", "11:29", "must be a number"),
    (ACTION + "    memory: 8", "4:13", "a size such as"),
    (ACTION + "    memory: [2G, 2048M]", "4:18", "more than the one before"),
    (SLURM + "    sbatch_args: [--array=1-9]", "7:19", "sbatch's --array"),
    (SLURM + "    sbatch_args: [--gres gpu:1]", "7:19", "is one word"),
    (SLURM + "    sbatch_args: [job.sh]", "7:19", "for a script"),
    (SLURM + "    job_store: s3://b/p", "7:16", "that the nodes mount"),
    (SLURM + "    pool: etl", "7:5", "unknown key 'pool'"),
    (INTAKE, "5:3", "needs target"),
    (INTAKE + "    target: b", "8:13", "no pipeline or action 'b'"),
    (ACTION + "\tretries: 1", "4:1", "not tabs"),
    (ACTION + "params: {PATH: x}", "4:10", "reserved"),
    (ACTION + "params: {BASH_ENV: x}", "4:10", "reserved"),
    (ACTION + "params: {d: 1}\nenv: {d: 2}", "5:7", "would hide the parameter"),
    (ACTION + "defaults: {cpus: 0}", "4:18", "from 1 up"),
    (ACTION + "  b:\n    run: ! grep x y", "5:10", "as a tag"),
    (ACTION + "---\n" + ACTION, "4:1", "second YAML document"),
    (ACTION + "x-deep: " + "[" * 100_000, "4:41", "nested past the limit"),
    (ACTION.encode() + b"    description: caf\xe9 noir", "4:22", "UTF-8"),
    ("", "1:1", "no actions"),
]


@pytest.mark.parametrize(("text", "place", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_a_mistake_has_its_place_and_nothing_runs(hf, text, place, message):
    hf.write(text if isinstance(text, bytes) else text.encode())
    for verb in ("check", "run"):
        error = hf(verb, code=2).err
        assert f"holdfast.yaml:{place}: " in error
        assert message in error
    assert [path.name for path in hf.dir.iterdir()] == ["holdfast.yaml"]


def test_scalars_stay_as_typed(hf):
    hf.write("""
        params: {a: NO, b: 010, c: 6.10, d: 12:00:00, e: ""}
        actions: {x: {for_each: [null, 1e3, 0x10], run: [echo, "${item}"]}}
    """)
    plan = hf.json("run", "--dry-run")
    assert plan["params"] == {"a": "NO", "b": "010", "c": "6.10", "d": "12:00:00", "e": ""}
    assert [job["item"] for job in plan["jobs"]] == ["null", "1e3", "0x10"]


def test_anchors_and_merge_keys(hf):
    hf.write("""
        x-base: &base {run: [echo, base], outputs: &files [f]}
        x-other: &other {run: [echo, other], locks: [l]}
        actions:
          a: {<<: [*base, *other]}
          b: {run: [echo, own], <<: *base, locks: *files}
    """)
    plan = hf.json("run", "--dry-run")
    assert [job["command"][1] for job in plan["jobs"]] == ["base", "own"]
    assert plan["locks"] == ["l", "f"]


def test_limits_are_refused_by_name(hf):
    bomb = "x-0: &a0 [aaaaaaaa]\n"
    bomb += "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
    hf.write(bomb)
    assert "limit of 64 MiB" in hf("check", code=2).err

    with hf.write("").open("wb") as file:
        file.truncate(2**26 + 1)
    assert "limit of 64 MiB" in hf("check", code=2).err

    hf.write("defaults: {run: x}\nactions:\n" + "".join(f"  a{n}:\n" for n in range(100_001)))
    assert "100,000 actions" in hf("check", code=2).err

    hf.write("defaults: {run: x, for_each: {range: [1, 6000000]}}\nactions: {a: {}, b: {}}")
    assert "10 million jobs" in hf("run", code=2).err


def test_a_chain_of_100000_actions_is_valid(hf):
    chain = "".join(f"  a{n}: {{needs: a{n + 1}}}\n" for n in range(99_999))
    hf.write(f"defaults: {{run: x}}\nactions:\n{chain}  a99999:\n")
    assert "100000 actions" in hf("check").out


def as_saved(text, style):
    return {
        "clean": text,
        "crlf": text.replace("\n", "\r\n"),
        "cr": text.replace("\n", "\r"),
        "bom": "\ufeff" + text,
        "blank lines": "\n\n" + text.replace("\n", "\n\n"),
        "trailing blanks": text.replace("\n", " \t\n").replace("| \t", "|").replace("' \t", "'"),
        "no last newline": text.rstrip("\n"),
    }[style].encode()


@pytest.mark.parametrize(
    "style", ["clean", "crlf", "cr", "bom", "blank lines", "trailing blanks", "no last newline"]
)
def test_files_as_people_save_them(hf, style):
    pipeline = """\
params:
  ville: none
actions:
  écrire:
    for_each: {lines: mes listes/été.txt}
    outputs: ["sortie é/${item}"]
    run: |
      cd 'sortie é'
      echo "$ville" > "$item"
"""
    hf.write(as_saved(pipeline, style))
    hf.write(as_saved("crème brûlée\nb\n", style), "mes listes/été.txt")
    settings = "[etl]\nlock_dir = mes verrous\nparam = ville=Orléans\n"
    hf.write(as_saved(settings, style), "holdfast.ini")
    assert "warning" not in hf("run").err
    assert list(hf.jobs()) == ["écrire[crème brûlée]", "écrire[b]"]
    assert hf.lines("sortie é/crème brûlée") == ["Orléans"]
    assert (hf.dir / "mes verrous").is_dir()


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_a_list_in_another_encoding_is_refused(hf, encoding, line):
    hf.write("actions: {a: {for_each: {lines: list}, run: touch ran}}")
    hf.write("a\nété\n".encode(encoding), "list")
    assert f"list:{line}: not UTF-8" in hf("run", code=1).err
    assert not (hf.dir / "ran").exists()


def test_a_repeated_line_runs_once(hf):
    hf.write("actions: {a: {for_each: {lines: list}, run: echo $item >> ran}}")
    hf.write("a\nb\na\n", "list")
    assert "1 repeated line" in hf("run", "-j", 1).err
    assert hf.lines("ran") == ["a", "b"]
