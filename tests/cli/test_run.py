"""What a run does, with nothing going wrong around it."""

import fcntl
import json
import os

import pytest

from harness import finish, has, most_at_once, until

NOTE = "defaults: {run: 'echo $HOLDFAST_ACTION${item:-} >> order'}\n"
OVERLAP = "echo + >> depth; sleep 0.2; echo - >> depth"


def test_a_pipeline_runs_in_order_with_what_it_needs(hf):
    hf.write(
        NOTE
        + "actions: {d: {}, c: {needs: pulled}, b: {}, a: {}, pulled: {}, unused: {}}\n"
        + "pipelines: {nightly: [a, [b, c], d]}"
    )
    assert "run 1 succeeded" in hf("run").out
    order = hf.lines("order")
    assert (order[0], sorted(order[1:4]), order[4:]) == ("a", ["b", "c", "pulled"], ["d"])
    assert order.index("pulled") < order.index("c")
    assert has(hf.status(), id=1, state="succeeded", targets=["nightly"], params={}, key=None)
    assert has(
        hf.jobs()["a"],
        item=None,
        state="succeeded",
        reason=None,
        exit_code=0,
        attempts=1,
        deferrals=0,
        version=1,
        waiting_for=None,
    )


def test_a_nested_list_runs_side_by_side(hf):
    hf.write("{actions: {a: {run: GATED}, b: {run: GATED}}, pipelines: {p: [[a, b]]}}")
    leader = hf.start_gated("run", "-j", 2, jobs=2)
    hf.open_gate()
    assert finish(leader) == 0


def test_targets_run_in_the_order_given_and_each_action_once(hf):
    hf.write(NOTE + "actions: {a: {}, b: {}, c: {}}\npipelines: {p: [a, c], q: [a, b]}")
    hf("run", "p", "q", "c")
    assert hf.lines("order") == ["a", "c", "b"]
    assert "p, q" in hf("run", code=2).err
    assert "did you mean 'p'" in hf("run", "pp", code=2).err


def test_with_no_pipeline_all_actions_run(hf):
    hf.write(NOTE + "actions: {b: {needs: a}, a: {}}")
    hf("run")
    assert hf.lines("order") == ["a", "b"]
    assert "cycle: b -> a -> b" in hf("run", "b", "a", code=2).err


def test_for_each_takes_a_list_a_range_or_lines_made_by_an_earlier_job(hf):
    hf.write(
        NOTE
        + """params: {n: 3}
actions:
  l: {for_each: [x, "y${n}"]}
  r: {for_each: {range: [1, "${n}"]}, needs: l}
  make: {run: "printf 'p\\\\nq\\\\n' > list; : > none", needs: r}
  f: {for_each: {lines: list}, needs: make}
  e: {for_each: {lines: none}, needs: f}
  z: {needs: e}
"""
    )
    hf("run", "-j", 1)
    assert hf.lines("order") == ["lx", "ly3", "r1", "r2", "r3", "fp", "fq", "z"]


def test_a_missing_list_fails_its_action_and_resume_reads_it(hf):
    hf.write(NOTE + "actions: {f: {for_each: {lines: list}, retries: 2}}")
    assert "no list of items" in hf("run", code=1).err
    assert has(hf.job(), state="failed", reason="rejected")
    hf.write("a\n", "list")
    hf("resume")
    assert has(hf.job(), item="a", state="succeeded")


def test_a_list_that_is_a_pipe_is_refused(hf):
    hf.write("actions: {f: {for_each: {lines: list}, run: x}}")
    os.mkfifo(hf.dir / "list")
    assert "not a regular file" in hf("run", code=1).err


def test_parameters_and_items_stay_text(hf):
    value = "$(touch pwned); `touch pwned` '\" ${v} $HOME\n* é -n"
    hf.write("""
        params: {v: }
        env: {COPY: "<${v}>"}
        actions:
          script: {run: 'printf %s "$v$COPY$item" > a', for_each: ["${v}"]}
          list: {run: [printf, "%s|%s", "${v}", "$${v}"]}
    """)
    hf("run", "-p", f"v={value}")
    assert (hf.dir / "a").read_text() == f"{value}<{value}>{value}"
    assert hf("logs", 1, "list").out == value + "|${v}"
    assert hf.status()["params"] == {"v": value}
    assert not (hf.dir / "pwned").exists()


def test_wrong_parameters_run_nothing(hf):
    hf.write("params: {date: }\nactions: {a: {run: touch ran}}")
    assert "holdfast.yaml:1:10: parameter 'date' has no value" in hf("run", code=2).err
    assert "did you mean 'date'" in hf("run", "-p", "dat=1", code=2).err
    assert "NAME=VALUE" in hf("run", "-p", "date", code=2).err
    assert not hf.state.exists()


@pytest.mark.sqlite
def test_a_jobs_environment(hf):
    hf.write(f"""
        params: {{small: s, big: {"x" * 200_000}}}
        env: {{A: file, B: file, C: file}}
        defaults: {{env: {{B: defaults, C: defaults}}}}
        actions:
          show:
            env: {{C: action}}
            run: |
              echo "$A $B $C $SECRET $small ${{big-unset}}"
              echo "$HOLDFAST_RUN $HOLDFAST_ACTION $HOLDFAST_ATTEMPT $HOLDFAST_STARTED $PWD"
              cp "$HOLDFAST_PARAMS" params.json
              cat; cat .holdfast/ledger.db* .holdfast/store/live/*.body > stored
    """)
    env = {"SECRET": "hunter2", "A": "leader", "big": "leader"}
    hf("run", "-f", hf.dir / "holdfast.yaml", cwd="/", env=env, feed="not for the job")
    assert hf("logs", 1).out.splitlines() == [
        "file defaults action hunter2 s unset",
        f"1 show 1 {hf.status()['started']} {hf.dir}",
    ]
    assert json.loads((hf.dir / "params.json").read_text()) == {"small": "s", "big": "x" * 200_000}
    assert b"hunter2" not in (hf.dir / "stored").read_bytes()
    assert hf.state.stat().st_mode & 0o777 == 0o700


def test_a_program_is_found_on_the_jobs_own_path(hf):
    hf.write("#!/bin/sh\necho found\n", "bin/tool").chmod(0o755)
    hf.write("actions: {a: {run: [tool], env: {PATH: bin}}, b: {run: [tool]}}")
    hf("run", "--keep-going", code=1)
    assert hf("logs", 1, "a").out == "found\n"
    assert has(hf.jobs()["b"], reason="exit", exit_code=127)
    assert "cannot run tool" in hf("logs", 1, "b").out


def test_the_three_test_actions(hf):
    hf.write("""
        actions:
          a: {test: {sleep: 10ms}}
          b: {test: {echo: "-n %s"}}
          c: {test: {exception: "it's $broken"}}
    """)
    assert "| it's $broken" in hf("run", "--keep-going", code=1).err
    assert [job["state"] for job in hf.jobs().values()] == ["succeeded", "succeeded", "failed"]
    assert hf("logs", 1, "b").out == "-n %s\n"


@pytest.mark.parametrize(
    ("script", "reason", "exit_code"),
    [
        ("false | tee log", "exit", 1),
        ("echo $unset", "exit", 1),
        ("(exit 7); true", "exit", 7),
        ("kill -SEGV $$", "signal", None),
        ("true", "missing-output", 0),
    ],
)
def test_reasons_for_failure(hf, script, reason, exit_code):
    hf.write(f"actions: {{a: {{run: '{script}', outputs: [deep/dir/]}}}}")
    hf("run", code=1)
    assert has(hf.job(), state="failed", reason=reason, exit_code=exit_code)


def test_an_output_left_unchanged_gives_a_warning(hf):
    hf.write("actions: {a: {run: '[ -e x/y/z ] || date > x/y/z', outputs: x/y/z}}")
    assert "warning" not in hf("run").err
    assert "left its output x/y/z unchanged" in hf("run").err


def test_a_failure_then_a_good_retry_exits_0(hf):
    hf.write("""
        actions:
          a:
            run: echo try $HOLDFAST_ATTEMPT; [ $HOLDFAST_ATTEMPT = 3 ]
            retries: 5
            retry_delay: 10ms
    """)
    hf("run")
    assert has(hf.job(), state="succeeded", reason=None, attempts=3, version=3)
    assert hf("logs", 1, "a").out == "try 3\n"
    assert hf("logs", 1, "a", "--attempt", 1).out == "try 1\n"
    assert "no attempt 4" in hf("logs", 1, "a", "--attempt", 4, code=2).err


def test_after_a_failure_running_jobs_finish_and_no_more_start(hf):
    hf.write("""
        actions:
          slow: {run: GATED}
          bad: {run: 'until [ -e starts ]; do sleep 0.01; done; exit 1'}
          next: {run: touch ran}
    """)
    leader = hf.start_gated("run", "-j", 2)
    until(lambda: hf.jobs()["bad"]["state"] == "failed")
    hf.open_gate()
    assert finish(leader) == 1
    assert [job["state"] for job in hf.jobs().values()] == ["succeeded", "failed", "skipped"]
    assert not (hf.dir / "ran").exists()


def test_jobs_staged_ahead_of_a_failure_cost_nothing(hf):
    hf.write("""
        actions:
          a: {for_each: {range: [1, 200]}, run: 'echo $item >> ran; [ $item != 100 -o -e fixed ]'}
    """)
    hf("run", "-j", 1, code=1)
    assert hf.lines("ran")[-1] == "100"
    assert has(hf.jobs()["a[101]"], state="skipped", attempts=0)
    hf.write("", "fixed")
    hf("resume")
    assert hf.lines("ran") == [str(n) for n in [*range(1, 101), *range(100, 201)]]
    assert has(hf.jobs()["a[101]"], state="succeeded", attempts=1)


def test_keep_going_runs_all_that_does_not_depend_on_the_failure(hf):
    hf.write(NOTE + "actions: {bad: {run: 'false'}, after: {needs: bad}, other: {}}")
    hf("run", "-j", 1, "--keep-going", code=1)
    assert hf.lines("order") == ["other"]


def test_continue_on_error_reports_the_failure_and_succeeds(hf):
    hf.write(NOTE + "actions: {a: {run: 'false', continue_on_error: true}, b: {needs: a}}")
    assert "a failed" in hf("run").err
    assert hf.lines("order") == ["b"]
    assert has(hf.jobs()["a"], state="failed")


def test_a_disabled_action_is_skipped_and_keeps_the_order(hf):
    hf.write(NOTE + "actions: {c: {needs: b}, b: {enabled: false, needs: a}, a: {}}")
    assert hf.json("run", "c", "--dry-run")["locks"] == ["a", "c"]
    hf("run", "c")
    assert hf.lines("order") == ["a", "c"]
    assert has(hf.jobs()["b"], state="skipped", attempts=0)


@pytest.mark.parametrize(
    ("keys", "slots", "most"),
    [("", 3, 3), ("cpus: 2", 5, 2), ("cpus: 9", 2, 1), ("concurrency: 2", 6, 2)],
)
def test_what_bounds_the_jobs_at_once(hf, keys, slots, most):
    hf.write(f"actions: {{a: {{run: '{OVERLAP}', for_each: {{range: [1, 6]}}, {keys}}}}}")
    hf("run", "-j", slots)
    assert len(hf.lines("depth")) == 12
    assert most_at_once(hf.lines("depth")) <= most


def test_concurrency_holds_over_all_runs(hf):
    hf.write(f"actions: {{a: {{run: '{OVERLAP}', for_each: [1, 2], concurrency: 2, locks: []}}}}")
    assert [finish(leader) for leader in [hf.start("run") for _ in range(4)]] == [0] * 4
    assert most_at_once(hf.lines("depth")) <= 2


def test_hundreds_of_jobs_at_once(hf):
    hf.write(
        "actions: {a: {run: 'echo >> starts; flock -s hold true', for_each: {range: [1, 400]}}}"
    )
    with hf.write("", "hold").open() as hold:
        fcntl.flock(hold, fcntl.LOCK_EX)
        hf.prefix = ["prlimit", "--nofile=1024:"]
        leader = hf.start_gated("run", "-j", 400, jobs=400)
    assert finish(leader) == 0


def test_silent_jobs_leave_no_files(hf):
    hf.write("actions: {a: {run: ['true'], for_each: {range: [1, 50]}}}")
    hf("run")
    until(lambda: not hf.store_files())
    assert not list((hf.state / "locks").iterdir())


@pytest.mark.sqlite
def test_dry_run_shows_the_jobs_and_changes_nothing(hf):
    hf.write("actions: {a: {run: [touch, 'f ${item}'], for_each: [1, 2], outputs: ['d/${item}']}}")
    assert "run  a[2]: reuse is off\n    touch 'f 2'\n" in hf("run", "--dry-run").out
    assert hf.json("run", "--dry-run")["jobs"][0]["command"] == ["touch", "f 1"]
    assert [path.name for path in hf.dir.iterdir()] == ["holdfast.yaml"]
