import shutil

import pytest

from harness import crash, crash_everything, finish, has, until

CHAIN = """
    params: {size: small}
    defaults: {reuse: true}
    actions:
      index:
        run: echo "$size" > index; echo "v=$HOLDFAST_RUN" > "$HOLDFAST_OUTPUT"
        outputs: index
      align:
        needs: index
        for_each: [a, b]
        run: echo "$v" > "$item.bam"
        outputs: ["${item}.bam"]
      call:
        for_each: {action: align}
        run: [cp, "${item}.bam", "${item}.vcf"]
        outputs: ["${item}.vcf"]
      merge: {needs: call, run: cat ?.vcf > all, outputs: all}
"""
ALL = ["align[a]", "align[b]", "call[a]", "call[b]", "index", "merge"]


@pytest.fixture
def done(hf):
    hf.write(CHAIN)
    hf("run")


def rerun(hf, *args):
    """The jobs that a new run runs, with the reasons that its dry run gave."""
    planned = {
        job["action"] + (f"[{job['item']}]" if job["item"] else ""): job["why"]
        for job in hf.json("run", "--dry-run", *args)["jobs"]
    }
    hf("run", *args)
    assert sorted(planned) == hf.ran()
    return planned


def test_nothing_runs_twice_unless_it_is_forced(hf, done):
    assert "skip merge: the result of run 1 stands" in hf("run", "--dry-run").out
    assert "6 jobs reused" in hf("run").out
    assert "reused from run 1" in hf("status", 2).out
    assert "with run 1" in hf("logs", 2, "merge").err
    assert rerun(hf, "--force") == dict.fromkeys(ALL, "it is forced")
    assert rerun(hf) == {}


def test_what_follows_a_lost_output_gets_the_values_of_what_was_reused(hf, done):
    (hf.dir / "b.bam").unlink()
    assert rerun(hf) == {
        "align[b]": "b.bam is not there",
        "call[b]": "align runs first",
        "merge": "call runs first",
    }
    assert hf.lines("all") == ["1", "1"]


def test_a_change_of_meaning_reruns_and_a_change_of_means_does_not(hf, done):
    hf.write(CHAIN.replace("{reuse: true}", "{reuse: true, timeout: 1h, retries: 2, cpus: 2}"))
    assert rerun(hf) == {}
    hf.write(CHAIN.replace("cat ?.vcf", "sort ?.vcf"))
    assert rerun(hf) == {"merge": "its definition has changed"}
    assert rerun(hf, "-p", "size=large")["index"] == "run 1 had other parameters"
    assert sorted(rerun(hf)) == ALL
    assert hf.lines("index") == ["small"]


def test_what_another_run_has_redone_counts(hf, done):
    assert list(rerun(hf, "align", "--only", "--force", "--item", "a")) == ["align[a]"]
    assert hf.lines("a.bam") == ["1"]
    assert rerun(hf, "call", "--only") == {"call[a]": "align has run since"}
    assert rerun(hf, "--item", "b") == {"merge": "call has run since"}
    assert rerun(hf) == {}


def test_an_item_that_goes_reruns_the_merge_even_after_a_break(hf, done):
    hf.write(CHAIN.replace("[a, b]", "[a]"))
    assert rerun(hf, "call") == {}
    assert rerun(hf) == {"merge": "the items of call have changed"}


def test_each_value_of_a_parameter_has_its_own_result(hf):
    hf.write("""
        params: {date: }
        defaults: {reuse: true}
        actions:
          file: {run: [touch, "${date}"], outputs: ["${date}"]}
          table: {run: "true"}
    """)
    ran = [len(rerun(hf, "-p", f"date={date}")) for date in (1, 2, 1, 2)]
    assert ran == [2, 2, 0, 0]


def test_order_counts_only_after_an_action_that_has_reuse(hf):
    hf.write("""
        actions:
          first: {run: touch first, outputs: first, reuse: true}
          always: {run: "true"}
          follows: {run: "true", reuse: true}
          needy: {run: "true", reuse: true, needs: always}
        pipelines: {p: [first, always, follows, needy]}
    """)
    hf("run")
    assert sorted(rerun(hf)) == ["always", "needy"]
    (hf.dir / "first").unlink()
    assert rerun(hf)["follows"] == "first runs first"


HALVES = """
    actions:
      a:
        run: mkdir -p tree; echo a >> starts; [ ! -e halt ] || exec sleep 100; [ ! -e fail ]
        outputs: tree
        locks: []
        reuse: true
"""


@pytest.mark.parametrize("end", ["fails", "is cancelled", "is lost", "goes on", "has no reuse"])
def test_a_half_written_output_is_never_reused(hf, end):
    hf.write(HALVES)
    hf("run")
    if end in ("fails", "has no reuse"):
        flag = hf.write("", "fail")
        hf.write(HALVES.replace("true", "false") if end == "has no reuse" else HALVES)
        hf("run", "--force", code=1)
        hf.write(HALVES)
    else:
        flag = hf.write("", "halt")
        leader = hf.start_gated("run", "--force")
        until(lambda: hf.job()["state"] == "running")
        if end == "is lost":
            crash_everything(leader)
        elif end == "is cancelled":
            hf("cancel", 2)
    flag.unlink()
    assert list(rerun(hf)) == ["a"]
    hf("cancel", 2)


def test_a_job_that_was_taken_back_keeps_its_result(hf):
    hf.write("""
        actions:
          a: {for_each: {range: [1, 200]}, reuse: true, run: '[ "$HOLDFAST_RUN $item" != "2 50" ]'}
    """)
    hf("run")
    hf("run", "--force", "-j", 1, code=1)
    assert list(rerun(hf)) == ["a[50]"]


@pytest.mark.sqlite
def test_results_outlive_gc_and_a_move(hf, done, neighbour):
    hf("gc", "--older-than", 0)
    shutil.copytree(hf.dir, neighbour.dir, dirs_exist_ok=True)
    assert rerun(neighbour) == {}


def test_reuse_can_be_turned_on_later(hf):
    hf.write(CHAIN.replace("true", "false"))
    hf("run")
    hf.write(CHAIN)
    assert list(rerun(hf)) == ["merge"]


def test_resume_looks_again_at_what_was_reused(hf, done):
    hf.write(CHAIN + "      last: {needs: merge, run: test -e gate}\n")
    hf("run", code=1)
    (hf.dir / "a.vcf").unlink()
    hf.open_gate()
    hf("resume")
    assert hf.ran() == ["call[a]", "last", "merge"]


def test_resume_from_reruns_an_action_and_all_after_it(hf, done):
    hf("run")
    assert "did you mean 'call'" in hf("resume", 1, "--from", "cal", code=2).err
    assert len(hf.json("resume", 1, "--from", "call", "--dry-run")["jobs"]) == 3
    hf("resume", 1, "--from", "call")
    assert [job["attempts"] for job in hf.jobs(1).values()] == [1, 1, 1, 2, 2, 2]
    hf("resume", 2, "--from", "merge", "--queue")
    hf("serve", "--until-idle")
    assert hf.ran(2) == ["merge"]


def test_resume_from_waits_for_a_job_that_it_will_redo(hf):
    hf.write("""
        actions:
          a: {run: echo a >> starts}
          b: {needs: a, run: GATED}
    """)
    crash(hf.start_gated("run", jobs=2))
    leader = hf.start("resume", "--from", "a")
    until(lambda: "earlier job of b" in (hf.status()["waiting_for"] or ""))
    assert hf.lines("starts") == ["a", "b"]
    hf.open_gate()
    assert finish(leader) == 0
    assert hf.lines("starts") == ["a", "b", "a", "b"]


def test_resume_from_reads_lines_again(hf):
    hf.write("actions: {a: {for_each: {lines: list}, run: 'true'}}")
    hf.write("x\n", "list")
    hf("run")
    hf.write("y\n", "list")
    hf("resume", 1, "--from", "a")
    assert has(hf.job(), item="y", state="succeeded")


def test_an_edit_that_is_undone_leaves_nothing_built_on_it(hf):
    text = """
        defaults: {reuse: true}
        actions:
          a: {run: echo VERSION > VERSION; echo VERSION > name, outputs: VERSION}
          b: {needs: a, run: cp name copy, outputs: copy}
    """
    for version in ("v1", "v2", "v1"):
        hf.write(text.replace("VERSION", version))
        hf("run")
    assert hf.lines("copy") == ["v1"]


def test_a_late_success_does_not_hide_a_failure_since(hf):
    hf.write(
        HALVES.replace("[ ! -e halt ] || exec sleep 100", "until [ -e gate ]; do sleep 0.02; done")
    )
    crash(hf.start_gated("run"))
    hf.open_gate()
    until(lambda: hf.job()["state"] == "verifying")
    flag = hf.write("", "fail")
    hf("run", code=1)
    hf("resume", 1)
    flag.unlink()
    assert list(rerun(hf)) == ["a"]


@pytest.mark.parametrize("path", ["tree", "tree/*.csv"])
def test_files_that_cannot_be_watched_end_reuse(hf, path):
    hf.write(f"actions: {{a: {{run: 'true', reuse: true, files: ['{path}']}}}}")
    hf.write("", "tree/a.csv")
    hf("run")
    assert rerun(hf) == {"a": f"{path}, under files, is not a file"}


def test_actions_with_the_same_items_follow_each_other_item_by_item(hf):
    text = """
        defaults: {reuse: true, run: 'true'}
        actions:
          align: {for_each: [a, b]}
          qc: {for_each: {action: align}}
          call: {for_each: {action: align}}
          tag: {for_each: {action: call}, needs: align}
          merge: {}
        pipelines: {p: [align, qc, call, tag, merge]}
    """
    hf.write(text)
    hf("run")
    hf.write(text.replace("[a, b]", "[a, b, c]"))
    assert sorted(rerun(hf)) == ["align[c]", "call[c]", "merge", "qc[c]", "tag[c]"]
    hf.write(text)
    assert list(rerun(hf, "--item", "a")) == ["merge"]
    hf("run", "align", "--force", "--item", "b")
    assert list(rerun(hf, "tag", "--only")) == ["tag[b]"]


def test_an_action_by_itself_finds_the_values_of_its_pipeline(hf):
    hf.write("""
        actions:
          a: {run: echo ROWS=5 > "$HOLDFAST_OUTPUT"}
          b: {needs: a, run: 'echo "$mode ${ROWS:-none}"'}
        pipelines: {p: {actions: b, params: {date: , mode: full}}}
    """)
    hf("run", "-p", "date=1")
    hf("run", "b", "--only", "-p", "date=1")
    assert hf("logs", 2).out == "full 5\n"
    assert "a passes nothing on" in hf("run", "b", "--only", "-p", "date=2").err


def test_a_resume_from_that_dies_in_line_is_not_forgotten(hf):
    hf.write("actions: {a: {run: echo a >> ran}, b: {run: GATED, locks: a}}")
    hf("run", "a")
    holder = hf.start_gated("run", "b")
    waiter = hf.start("resume", 1, "--from", "a", "--wait")
    until(lambda: hf.status(1)["state"] == "queued")
    crash(waiter)
    hf.open_gate()
    finish(holder)
    hf("resume", 1)
    assert hf.lines("ran") == ["a", "a"]
