import pytest

from harness import finish, has, starting_at, until


def write(hf, keys='schedule: "0 2 * * *"', run="'true'"):
    hf.write(f"""
        actions: {{a: {{run: {run}, locks: []}}}}
        pipelines:
          p: {{actions: a, params: {{date: , end_date: }}, {keys}}}
    """)


def serve_at(hf, utc):
    return hf("serve", "--until-idle", env=starting_at(utc)).err


def periods(hf):
    return [(run["params"]["date"], run["params"]["end_date"]) for run in reversed(hf.runs())]


@pytest.mark.parametrize(("policy", "days"), [("last", [3]), ("all", [1, 2, 3]), ("none", [])])
def test_catch_up_says_which_missed_instants_fire(hf, policy, days):
    write(hf, f'schedule: "0 2 * * *", catch_up: {policy}')
    serve_at(hf, "2027-05-01 12:00:00")
    assert ("leaves out" in serve_at(hf, "2027-05-04 12:00:00")) == (policy != "all")
    serve_at(hf, "2027-05-04 13:00:00")
    assert periods(hf) == [(f"2027-05-0{day}",) * 2 for day in days]


def test_a_clock_that_was_wrong_repeats_and_loses_nothing(hf):
    write(hf)
    for time in ("2027-05-01 12", "2027-05-02 03", "2037-01-01 03", "2027-05-02 01"):
        serve_at(hf, time + ":00:00")
    hf("gc", "--older-than", 0, env=starting_at("2040-01-01 00:00:00"))
    serve_at(hf, "2027-05-02 03:00:00")
    serve_at(hf, "2027-05-03 03:00:00")
    assert has(hf.status(), id=3, key="p@2027-05-03T02:00Z")


@pytest.mark.parametrize("overlap", ["queue", "skip"])
def test_overlap(hf, overlap):
    write(hf, f'schedule: "* * * * *", overlap: {overlap}', "GATED")
    for minute in (0, 1):
        server = hf.start("serve", "-j", 2, env=starting_at(f"2027-05-01 12:0{minute}:58"))
        if minute == 0:
            until(lambda: hf.lines("starts"))
        elif overlap == "skip":
            assert any("run 1 has not ended" in line for line in server.stderr)
        else:
            until(lambda: "schedule:p is locked" in (hf.status()["waiting_for"] or ""))
        server.terminate()
        finish(server)
    assert len(hf.runs()) == (2 if overlap == "queue" else 1)


def test_serve_takes_an_edit_and_keeps_the_last_valid_file(hf):
    write(hf, "description: no schedule yet")
    server = hf.start("serve", env=starting_at("2027-05-01 01:59:52"))
    hf("wait", hf("submit", "a").out.strip())
    write(hf, run="echo edited")
    assert any("has changed, and is now in use" in line for line in server.stderr)
    write(hf, 'schedule: "0 25 * * *"')
    assert any("cannot be '25'. The last valid file stays" in line for line in server.stderr)
    until(lambda: hf.states() == ["succeeded"] * 2)
    assert hf("logs", 2).out == "edited\n"


def test_list_shows_the_next_firing(hf):
    write(hf, 'schedule: "30 2 * * *", timezone: Europe/Paris')
    env = starting_at("2027-03-27 12:00:00")
    assert "Europe/Paris  2027-03-28 03:00 +0200" in hf("list", env=env).out
    assert has(hf.json("list", env=env)["pipelines"][0], next="2027-03-28T01:00:00.000Z")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('schedule: "0 2 * *"', ":3:59: a schedule has five fields"),
        ('schedule: "0 0 30 feb *"', "never fires"),
        ('schedule: "*/0 * * * *"', "step goes from 1"),
        ('schedule: "1,,2 * * * *"', "minute goes from 0 to 59"),
        ('schedule: "0 22-2 * * *"', "runs backwards"),
        ("schedule: */5 * * * *", "put the schedule in quotes"),
        ("schedule: '@daily', timezone: Paris", "no time zone 'Paris'"),
        ("schedule: '@daily', timezone: /etc/localtime", "no time zone"),
        ("schedule: '@daily', catch_up: yes", "one of last, all, none"),
        ("timezone: UTC", "needs a schedule"),
    ],
)
def test_mistakes(hf, keys, message):
    write(hf, keys)
    assert message in hf("check", code=2).err


def test_a_schedule_cannot_fill_other_parameters(hf):
    hf.write("""
        params: {table: }
        actions: {a: {run: x}}
        pipelines: {p: {actions: a, schedule: "@daily"}}
    """)
    assert "'table' needs a default" in hf("check", code=2).err
    hf.write("actions: {a: {run: x}}")
    assert "declares neither" in hf("submit", "--dates", "2027-01-01..2027-01-02", code=2).err


@pytest.mark.parametrize(
    ("every", "dates", "expected"),
    [
        ("day", "2028-02-28..2028-03-01", ["02-28 02-28", "02-29 02-29", "03-01 03-01"]),
        ("week", "2028-01-03..2028-01-10", ["01-03 01-09", "01-10 01-16"]),
        ("month", "2028-01-01..2028-02-29", ["01-01 01-31", "02-01 02-29"]),
        ("month", "2028-01-31..2028-03-31", ["01-31 02-28", "02-29 03-30", "03-31 04-29"]),
    ],
)
def test_dates_queue_a_run_for_each_period(hf, every, dates, expected):
    write(hf)
    hf("submit", "--dates", dates, "--every", every, "--key", "k")
    assert [f"{first[5:]} {last[5:]}" for first, last in periods(hf)] == expected
    assert has(hf.status(1), key=f"k/{dates[:10]}")


@pytest.mark.parametrize(
    "options",
    [
        "--dates 2027-02-30..2027-03-01",
        "--dates 01/02/2027..01/03/2027",
        "--dates 2027-03-01..2027-02-01",
        "--dates 0001-01-01..9999-01-01",
        "--dates 2027-01-01..2027-01-02 --every year",
        "--dates 2027-01-01..2027-01-02 -p date=x",
        "--every week -p date=x -p end_date=y",
    ],
)
def test_bad_dates_queue_nothing(hf, options):
    write(hf)
    hf("submit", *options.split(), code=2)
    assert hf.runs() == []


def test_an_edit_of_the_line_loses_no_missed_day(hf):
    write(hf, 'schedule: "0 2 * * *", catch_up: all')
    serve_at(hf, "2027-05-01 12:00:00")
    write(hf, 'schedule: "00 03 * * *", catch_up: all')
    serve_at(hf, "2027-05-03 12:00:00")
    write(hf, 'schedule: "0 4 * * *", catch_up: all')
    serve_at(hf, "2027-05-03 13:00:00")
    assert [first for first, _ in periods(hf)] == ["2027-05-01", "2027-05-02"]


def test_a_run_that_ended_while_serve_was_down_is_no_overlap(hf):
    write(hf, 'schedule: "0 2 * * *", overlap: skip', "GATED")
    server = hf.start_gated("serve", env=starting_at("2027-05-01 01:59:58"))
    server.terminate()
    finish(server)
    hf.open_gate()
    serve_at(hf, "2027-05-02 03:00:00")
    assert hf.states() == ["succeeded"] * 2
