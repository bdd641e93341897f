"""The record that real runs leave, `report`, and its page in a browser."""

import html
import json
import re
import signal

import pytest

from harness import ROOT, is_alive, wait_for

HOSTILE = "<img src=x onerror=document.title='owned'></script>"


def report(project, *arguments):
    return project.forkguard("report", "--json", *arguments).json()


def test_a_run_is_recorded_without_its_data(project, mode):
    project.tasks(
        """
        - set_fact: {secret: "{{ canary }}"}
        - name: "use {{ canary }}"
          fault: {mode: kill, delay: 0}
        - fail: {msg: "{{ canary }}"}
          when: inventory_hostname == 'h3'
        """
    )
    run = project.run("-e", "canary=tweety", mode=mode)
    summary = report(project)
    text = project.forkguard("report", run.pid).stdout

    assert (summary["state"], summary["run"]["mode"], summary["hosts"]) == ("finished", mode, 3)
    assert summary["outcomes"] == {"ok": 5, "failed": 2, "skipped": 1}
    assert (summary["spawned"], summary["watched"]) == ((8, 0) if mode == "spawn" else (0, 8))
    assert [(i["kind"], i["hosts"], i["verdict"]) for i in summary["incidents"]] == [("worker-died", ["h2"], True)]
    assert re.search(r"worker-died: h2: use {{ canary }}\n.*SIGKILL", text) and "failed: h3: fail\n" in text
    [file] = (project.dir / "state").rglob("*.jsonl")
    assert file.stat().st_mode & 0o777 == 0o600 and "tweety" not in file.read_text()
    assert file.stem in project.forkguard("report", "--list").stdout


@pytest.mark.once
@pytest.mark.parametrize("sidecar_too", [False, True])
def test_a_killed_run_can_be_reported(project, sidecar_too):
    project.tasks("- debug:\n- pause: {seconds: 100}")
    run = project.start()
    wait_for(lambda: "3 ok" in project.forkguard("report").stdout, "the first task's record")
    assert report(project)["state"] == "running"

    controller, sidecar = run.controller(), run.sidecar()
    if sidecar_too:
        project.may_outlive(".")
        directory = sidecar.cmdline()[3]
        controller.send_signal(signal.SIGSTOP)
        sidecar.kill()
        project.run("rm", "-r", directory, guard=None)
    controller.kill()
    wait_for(lambda: not is_alive(sidecar.pid), "the sidecar's end")

    summary = report(project)
    assert (summary["state"], summary["outcomes"]["ok"]) == ("cut-short", 3)
    assert ("no end" in summary["end_reason"]) == sidecar_too


@pytest.mark.once
def test_a_replacement_sidecar_continues_the_record(project):
    project.tasks("- debug:\n- wait_for: {path: '{{ playbook_dir }}/go'}\n- debug:")
    run = project.start()
    wait_for(lambda: "3 ok" in project.forkguard("report").stdout, "the first task's record")
    run.sidecar().kill()
    wait_for(lambda: report(project)["restarts"], "the replacement")
    project.write("go", "")

    assert run.wait().rc == 0
    summary = report(project)
    assert (summary["state"], summary["outcomes"], len(summary["plays"])) == ("finished", {"ok": 9}, 1)


@pytest.mark.once
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ("mount -t tmpfs -o size=4k none state", "no space left"),
        ("mount -t tmpfs -o ro none state", "read-only"),
        ("unset HOME XDG_STATE_HOME", "HOME"),
    ],
)
def test_a_bad_disk_costs_a_warning_and_not_the_run(project, spoil, cause):
    project.hosts("h[1:40]")
    project.tasks("- debug:")
    (project.dir / "state").mkdir()
    script = f"{spoil} && exec forkguard run -- ansible-playbook play.yml"
    run = project.run("unshare", "--mount", "sh", "-c", script, guard=None, env={"ANSIBLE_HOME": project.dir / "home"})
    assert run.rc == 0 and len(run.recap) == 40
    assert len(re.findall(f"record is not being kept.*{cause}", run.stderr)) == 1 and "record" not in run.stdout


@pytest.mark.once
def test_bad_input_is_named(project):
    record = project.write("kept.jsonl", (ROOT / "sidecar/record/testdata/version-1.jsonl").read_text())
    before = record.read_text()
    for arguments, complaint in [
        ([], "no guarded run has left a record"),
        (["./inventory"], "not a forkguard run record"),
        (["missing.jsonl"], "no such file"),
        ([record, "--html", record], "looks like a record"),
    ]:
        refused = project.forkguard("report", *arguments)
        assert (refused.rc, refused.stdout) == (2, "") and complaint in refused.stderr
    assert record.read_text() == before


def in_chromium(project, script, *arguments):
    """Load the report's page, and return what a script that acts as its user returns."""
    assert project.forkguard("report", *arguments, "--html", "page.html").rc == 0
    page = project.dir / "page.html"
    probe = """<script>
        const at = (kind, x, y, box = canvas.getBoundingClientRect()) =>
            canvas.dispatchEvent(new PointerEvent(kind, {pointerId: 1, clientX: box.x + x, clientY: box.y + y}));
        const colourAt = (x, y) => [...pen.getImageData(x, y, 1, 1).data].slice(0, 3);
        document.body.dataset.seen = JSON.stringify((() => { SCRIPT })());
    </script>"""
    page.write_text(page.read_text() + probe.replace("SCRIPT", script))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--window-size=1280,900", "--enable-logging=stderr"]
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = project.run("chromium", *flags, "--dump-dom", page.as_uri(), guard=None)
    assert not re.findall(".*CONSOLE.*", browser.stderr)
    return json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', browser.stdout)[1]))


@pytest.mark.once
@pytest.mark.ci
def test_the_page_shows_a_real_incident_and_keeps_names_as_text(project):
    project.tasks(
        f"""
        - name: "{HOSTILE}"
          raw: sleep {{{{ 300 if inventory_hostname == 'h2' else 0 }}}}
          vars: {{forkguard_deadline: "{{{{ 8 if inventory_hostname == 'h2' else 0 }}}}"}}
        """,
        name=HOSTILE,
    )
    assert project.run().recap["h2"]["failed"] == 1
    seen = in_chromium(
        project,
        """
        const x = xOf(hosts[0].incidents[0][0]), y = AXIS + ROW / 2, incident = byId("incident-0");
        at("pointermove", x - 50, y);
        const result = {tip: tip.textContent, colour: colourAt(x - 20, y - 6), images: document.images.length};
        incident.open = false;
        at("pointerdown", x, y);
        at("pointerup", x, y);
        return {...result, opened: incident.open, graph: incident.querySelector("svg").textContent};
        """,
    )
    assert seen["tip"].startswith(f"{HOSTILE}\nh2: failed") and seen["images"] == 0
    assert seen["colour"] == [0xD1, 0x2F, 0x3F] and seen["opened"]
    assert re.search(r"worker \(pid \d+\).*sleep \(pid \d+\)", seen["graph"])


@pytest.mark.once
@pytest.mark.ci
def test_the_page_of_100000_tasks_is_small_and_can_be_searched_and_zoomed(project):
    lines = [{"run": {"version": 1, "at": 1000}}]
    for n in range(100_000):
        start = 1000 + n // 1000
        times = {"queued": start, "started": start, "ended": start + 0.9}
        lines.append(
            {"task": {"id": n, "host": f"web{n % 1000}", "name": f"step {n // 1000}", "outcome": "ok", **times}}
        )
    record = project.write("long.jsonl", "\n".join(map(json.dumps, lines)))
    seen = in_chromium(
        project,
        """
        byId("filter").value = "web999";
        byId("filter").dispatchEvent(new Event("input"));
        const y = AXIS + ROW / 2;
        at("pointerdown", xOf(40000), y);
        at("pointerup", xOf(50000), y);
        at("pointermove", xOf(42500), y);
        const elements = document.querySelectorAll("*").length;
        return {tip: tip.textContent, span: Math.round((to - from) / 1000), elements};
        """,
        record,
    )
    assert seen["tip"].startswith("step 42\nweb999: ok in 900ms") and seen["span"] == 10
    assert seen["elements"] < 300 and (project.dir / "page.html").stat().st_size < 3 << 20
