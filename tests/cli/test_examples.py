import http.server
import shutil
import sqlite3
import subprocess
import threading

import pytest

from harness import ROOT, finish, has, starting_at, until


def copy_example(hf, name):
    ignore = shutil.ignore_patterns(".holdfast", "out", "raw")
    shutil.copytree(ROOT / "examples" / name, hf.dir, dirs_exist_ok=True, ignore=ignore)


def test_a_cohort_of_2000_that_grows(hf):
    copy_example(hf, "cohort")

    def sequence(first, last):
        subprocess.run([hf.dir / "new-samples.sh", str(first), str(last)], check=True)

    def rerun():
        planned = hf.json("run", "--dry-run")["jobs"]
        hf("run")
        return [name for name in hf.ran() if name != "list_samples"], len(planned) - 1

    sequence(1, 2000)
    hf("run")
    assert len(hf.ran()) == 4002
    assert rerun() == ([], 0)

    sequence(2001, 2010)
    new = [f"{action}[s{n}]" for action in ("count", "trim") for n in range(2001, 2011)]
    assert rerun()[0] == sorted([*new, "merge"])
    assert len(hf.lines("out/cohort.tsv")) == 2010

    (hf.dir / "out/trimmed/s0007.txt").unlink()
    assert rerun() == (["count[s0007]", "merge", "trim[s0007]"], 3)
    hf.write("ACGT" * 10 + "\n", "raw/s0009.txt")
    assert rerun() == (["count[s0009]", "merge", "trim[s0009]"], 3)
    assert "s0009\t1\t0.500" in hf.lines("out/cohort.tsv")

    (hf.dir / "raw/s0001.txt").unlink()
    assert rerun()[0] == ["merge"]
    assert len(hf.lines("out/cohort.tsv")) == 2009


@pytest.fixture
def shop(hf):
    """An API that wants a token and has no orders for the 3rd, and a webhook that keeps posts."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            good = self.headers["Authorization"] == "Bearer t0ken-of-the-shop"
            self.send_response(200 if good and "2027-01-03" not in self.path else 503)
            self.end_headers()
            self.wfile.write("Zoé,12.50\r\nAda,30\r\n".encode())

        def do_POST(self):
            server.posts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        copy_example(hf, "warehouse")
        address = f"http://127.0.0.1:{server.server_port}"
        path = hf.dir / "holdfast.yaml"
        path.write_text(path.read_text().replace("https://shop.example.com", address))
        hf.write("t0ken-of-the-shop\n", "shop.token")
        hf.env["ALERT_WEBHOOK"] = address + "/hook-key"
        yield server
        server.shutdown()


def days_loaded(hf):
    with sqlite3.connect(hf.dir / "out/warehouse.db") as warehouse:
        return dict(warehouse.execute("SELECT day, sum(amount) FROM orders GROUP BY day"))


def test_a_backfill_of_the_warehouse_alerts_on_the_day_that_fails(hf, shop):
    backfill = ("submit", "--dates", "2027-01-01..2027-01-04", "--key", "jan")
    assert hf(*backfill).out == hf(*backfill).out == "1\n2\n3\n4\n"
    hf("serve", "--until-idle", code=1)
    assert days_loaded(hf) == {"2027-01-01": 42.5, "2027-01-02": 42.5, "2027-01-04": 42.5}
    (post,) = shop.posts
    assert post.startswith("The load of 2027-01-03 failed.\nextract failed 3 times")
    assert "503" in post
    assert has(hf.jobs("key:jan/2027-01-03")["keep_staging_small"], state="succeeded")
    assert b"t0ken" not in hf.stored()
    assert b"hook-key" not in hf.stored()


def test_the_warehouse_is_loaded_each_night(hf, shop):
    hf("serve", "--until-idle", env=starting_at("2027-02-01 12:00:00"))
    server = hf.start("serve", env=starting_at("2027-02-03 00:59:58"))
    until(lambda: hf.states() == ["succeeded"] * 2)
    server.terminate()
    assert finish(server) == 0
    assert list(days_loaded(hf)) == ["2027-02-01", "2027-02-02"]
