"""Edges between single jobs, and runs of only some actions or items."""

import pytest

from harness import crash, finish, has, until

FLOW = """
    actions:
      list: {run: "printf 'slow\\\\nbad\\\\ngood\\\\n' > items"}
      first:
        needs: list
        for_each: {lines: items}
        run: |
          case $item in
            slow) echo slow >> starts; until [ -e gate ]; do sleep 0.02; done ;;
            bad) [ -e mended ] ;;
          esac
      middle: {for_each: {action: first}, run: 'true'}
      last: {for_each: {action: middle}, needs: first, run: 'echo "$item" >> done'}
      merge: {needs: last, run: 'true'}
    pipelines: {p: [list, first, middle, last, merge]}
"""


@pytest.mark.parametrize("middle", ["enabled: true", "enabled: false"])
def test_a_slow_or_failed_item_holds_up_only_itself(hf, middle):
    hf.write(FLOW.replace("middle: {", f"middle: {{{middle}, "))
    leader = hf.start_gated("run", "-k", "-j", 3)
    until(lambda: hf.jobs()["last[good]"]["state"] == "succeeded")
    before = "middle" if "true" in middle else "first"
    assert has(hf.jobs()["last[slow]"], state="waiting", waiting_for=f"{before}[slow]")
    crash(leader)
    leader = hf.start("resume")
    until(lambda: hf.status()["leader"])
    hf.open_gate()
    assert finish(leader) == 1
    assert hf.lines("done") == ["good", "slow"]
    assert has(hf.jobs()["merge"], state="skipped")
    hf.write("", "mended")
    hf("resume")
    assert hf.lines("done") == ["good", "slow", "bad"]


def test_an_item_goes_on_after_an_error_that_is_allowed(hf):
    hf.write(FLOW.replace("needs: list", "needs: list\n        continue_on_error: true"))
    hf.open_gate()
    hf("run")
    assert sorted(hf.lines("done")) == ["bad", "good", "slow"]


@pytest.mark.parametrize("allowed", ["true", "false"])
def test_lines_that_cannot_be_read_make_no_job_with_no_item(hf, allowed):
    hf.write(f"""
        actions:
          a: {{for_each: {{lines: none}}, run: 'true', continue_on_error: {allowed}}}
          b: {{for_each: {{action: a}}, run: touch ran}}
    """)
    hf("run", "-k", code=1)
    assert not (hf.dir / "ran").exists()


def test_only_runs_the_targets_and_takes_only_their_locks(hf):
    hf.write(FLOW)
    hf.write("x\ny\n", "items")
    assert hf.json("run", "last", "--only", "--dry-run")["locks"] == ["last"]
    hf("run", "last", "--only")
    assert list(hf.jobs()) == ["last[x]", "last[y]"]


def test_item_narrows_every_action_and_stays_with_the_run(hf):
    hf.write(FLOW)
    hf("run", "last", "--item", "bad", "--item", "good", "-k", code=1)
    hf.write("", "mended")
    hf("resume")
    assert hf.lines("done") == ["good", "bad"]
    assert "no action of this run has the item 'godo'" in hf("run", "--item", "godo", code=1).err
    hf.write("defaults: {for_each: {lines: items}, run: 'true'}\nactions: {a: , b: }")
    assert "has the item 'y'" in hf("run", "--item", "good", "--item", "y", code=1).err
    hf.write("actions: {a: {for_each: [x], run: 'true'}, b: {run: 'true'}}")
    assert "has the item 'y'" in hf("run", "--item", "y", code=2).err
    hf("run", "b", "--item", "x", code=2)
    hf("run", "--item", "x", "--key", "k")
    hf("run", "--key", "k", code=2)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("for_each: {action: plain}", ":4:37: 'plain' has no for_each"),
        ("for_each: {action: lsited}", "did you mean 'listed'"),
        ("for_each: {action: a}", "cycle: a -> a"),
        ('for_each: {action: listed}, locks: ["${item}"]', "before the lines are read"),
        ("secrets: {A: hunter2}", "never its value"),
        ("secrets: {PATH: {env: A}}", "cannot name a secret"),
        ("secrets: {A: {env: $B}}", "the name of the variable"),
        ("secrets: {A: {file: k}}, files: k", "in the job store"),
    ],
)
def test_mistakes(hf, action, message):
    hf.write(f"""
        actions:
          plain: {{run: x}}
          listed: {{run: x, for_each: {{lines: f}}}}
          a: {{run: 'xx', {action}}}
    """)
    errors = hf("check", code=2).err
    assert message in errors
    assert "hunter2" not in errors


def test_a_pipeline_has_parameters_of_its_own(hf):
    text = """
        params: {region: eu}
        actions:
          a: {run: [echo, "${region}", "${date}"]}
          b: {run: 'echo "$region ${date:-none}"'}
        pipelines:
          us: {actions: a, params: {region: us, date: }}
          plain: b
    """
    hf.write(text)

    def said(*args):
        hf("run", *args)
        return hf("logs", "last").out

    assert said("us", "-p", "date=1") == "us 1\n"
    assert said("plain") == said("b") == "eu none\n"
    assert said("a", "-p", "date=2") == said("b", "-p", "date=2") == "eu 2\n"
    assert "'date' has no value" in hf("run", "a", code=2).err
    assert "no parameter 'date'" in hf("run", "plain", "-p", "date=1", code=2).err
    assert "date (of us)" in hf("list").out
    hf.write(text.replace("plain: b", "plain: a"))
    assert "'plain' does not declare the parameter 'date'" in hf("check", code=2).err


@pytest.mark.parametrize("name", ["PATH", "LD_PRELOAD", "date"])
def test_a_value_cannot_take_a_name_that_is_spoken_for(hf, name):
    hf.write(f"""
        params: {{date: 1}}
        actions: {{a: {{run: 'echo {name}=x > "$HOLDFAST_OUTPUT"'}}}}
    """)
    assert f"cannot set {name}" in hf("run", code=1).err
    assert hf.store_files("*.values") == []


def test_values_outlast_a_job_store_that_is_away_when_the_job_ends(hf):
    hf.write("""
        actions:
          a: {run: 'echo ROWS=5 > "$HOLDFAST_OUTPUT"; mv store away'}
          b: {needs: a, run: 'echo "${ROWS:-lost}"'}
    """)
    hf("run", "--job-store", "store", code=3)
    (hf.dir / "away").rename(hf.dir / "store")
    hf("resume")
    assert hf("logs", 1, "b").out == "5\n"
