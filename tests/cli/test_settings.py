"""The command line, the environment and the INI file."""

import pytest


@pytest.fixture(autouse=True)
def pipeline(hf):
    hf.write('actions: {a: {run: \'find "$PWD" -name "*[0-9]" -type f -printf "%P\\n"\'}}')


def lock_file(hf, *args, **options):
    """The lock file's path in a run, without its pid."""
    hf("run", *args, **options)
    return hf("logs", "last").out.strip().rstrip("0123456789")


def test_command_line_beats_environment_beats_file(hf):
    assert lock_file(hf) == ".holdfast/locks/etlv2_"
    hf.write("[etl]\nlock-dir = ini\nLOCK_FILE_PREFIX = 'my_'", "holdfast.ini")
    assert lock_file(hf) == "ini/my_"
    assert lock_file(hf, env={"HOLDFAST_LOCK_DIR": "env"}) == "env/my_"
    assert lock_file(hf, "--lock-dir", "flag", env={"HOLDFAST_LOCK_DIR": "env"}) == "flag/my_"


def test_an_xdmod_settings_file(hf):
    config = hf.write(
        f"""
        ; The portal's settings
        [general]
        title = "{"long " * 300}"
        lock_dir = "/not/this"
        banner = "one line
        and another"
        [etl]
        lock_dir = "../a;b" ; relative to this file
          lock_file_prefix = x_ ; bare
        job_store_timeout = ""
        lock_dri = 1
        [database]
        lock_dir = 'nor this'
        """,
        "etc/portal_settings.ini",
    )
    assert lock_file(hf, "--config", config) == "a;b/x_"
    warning = hf("check", "--config", config).err
    assert "portal_settings.ini:11: lock_dri is not a setting" in warning
    assert "did you mean 'lock_dir'" in warning


def test_any_long_option_but_assume_dead_can_be_set(hf):
    hf.write("[etl]\nquiet = on\njobs = 1\njobStoreTimeout = 5s\nwait = 1m", "holdfast.ini")
    quiet = hf("run")
    assert (quiet.out, quiet.err) == ("", "")
    assert "succeeded" in hf("run", "--quiet=false", "--jobStoreTimeout", "1m").out
    hf.write("[etl]\nassume_dead = true", "holdfast.ini")
    assert "assume_dead is not a setting" in hf("check").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("jobs = many", "holdfast.ini:2: jobs must be a whole number"),
        ("job_store_timeout = 3x", "holdfast.ini:2: job_store_timeout must be a duration"),
        ('lock_dir = "open', "holdfast.ini:2: the quotes"),
        ("lock_dir", "holdfast.ini:2: expected KEY = VALUE"),
        ("lock_dir = ~/locks", "with any ~ or variable spelt out"),
        ("state_dir = $HOME/x", "with any ~ or variable spelt out"),
        ("lock_dir = a # shared", "holdfast.ini:2: a comment starts with ;"),
        ("lock_file_prefix = ../x", "no '/'"),
        ("ledger = postgresql://u:hunter2@x@h/db", "URL cannot be read"),
    ],
)
def test_a_wrong_setting_says_where_it_is(hf, line, message):
    hf.write(f"[etl]\n{line}\n", "holdfast.ini")
    error = hf("run", code=2).err
    assert message in error
    assert "hunter2" not in error
    assert not hf.state.exists()


def test_wrong_usage_exits_2(hf):
    assert "did you mean 'status'" in hf("stauts", code=2).err
    assert "did you mean '--keep-going'" in hf("run", "--keepgoing", code=2).err
    assert "--jobs must be" in hf("run", "-j", 0, code=2).err
    assert "usage: holdfast logs RUN" in hf("logs", code=2).err
    assert "no settings file" in hf("run", "--config", "none.ini", code=2).err
    assert "holdfast init" in hf("run", "-f", "none.yaml", code=2).err
    assert "HOLDFAST_REQUEUE_DELAY" in hf("run", env={"HOLDFAST_REQUEUE_DELAY": "x"}, code=2).err


def test_state_and_store_can_be_elsewhere(hf):
    hf("--state-dir", "state", "run", "--job-store", "store")
    assert not hf.state.exists()
    assert "state/locks/etlv2_" in hf("logs", 1, env={"HOLDFAST_STATE_DIR": "state"}).out
    assert list((hf.dir / "store" / "logs").iterdir())
