import os
import subprocess
import sys

import pytest

from tests.support.exports import command, flow, folder, on, watcher

EVERY_PARAMETER = {
    "path": "/in/POS_*.csv", "case_sensitive": True, "timeout": "90m", "start": "22:00",
    "stop": "06:30", "min_size": "2KB", "min_age": "2h10m", "max_age": "33d", "settle": "20s",
    "interval": "45s",
}  # fmt: skip


def run(result, **variables):
    script = result.tasks["J"]["shell"]
    ended = subprocess.run(
        ["sh", "-c", script], capture_output=True, text=True, env=os.environ | variables
    )
    return ended.stdout, ended.returncode


@pytest.mark.parametrize(
    "job",
    [
        watcher(
            "/in/POS_*.csv", MinimumSize="2KB", SearchInterval=45.0, FileSizeInterval="5", Iterations="4",
            TimeLimit="90", WildCard=True, StartTime="2200", StopTime="0630", MinimalAge="2H10Min", MaximalAge="1m3d",
        ),
        command("/opt/ctm/exe/ctmfw '/in/POS_*.csv' CREATE 2K 45 5 4 90 Y 2200 0630 2H10Min 1M3D"),
        command("ctmfw /in/POS_*.csv create 2048 45 5 4 90 y 2200 +0830 130MIN 33D"),
    ],
)  # fmt: skip
def test_every_parameter_of_a_watcher(controlm, job):
    result = controlm({"J": job})
    assert result.tasks == {"J": {"wait_file": EVERY_PARAMETER}}
    assert "enabled" not in result.workflows["J"]


def test_a_watcher_keeps_the_defaults_that_differ_from_ours(controlm):
    result = controlm({"F": folder(A=watcher(), B=watcher(mode="Delete", SearchInterval="10"))})
    usual = {"path": "/in/a.csv", "case_sensitive": True}
    assert result.tasks["A"]["wait_file"] == usual | {"settle": "30s", "interval": "1m"}
    assert result.tasks["B"]["wait_file"] == usual | {"deleted": True}


def test_no_size_is_checked_under_wildcards_unless_asked(controlm):
    result = controlm({"J": watcher("/in/*.csv", MinimumSize="1MB")})
    assert "min_size" not in result.tasks["J"]["wait_file"]
    assert result.tasks["J"]["wait_file"]["settle"] == "10s"
    assert result.says("minimum size of 1MB is left out")


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (watcher(MinimalAge="1Y", MaximalAge="1D2H"), "older than 1Y and younger than 1D2H"),
        (watcher(StartTime="209903011700", StopTime="209903010900"), "not after its start"),
        (watcher(StartTime="201705041535", StopTime="201805041535"), "has passed"),
        (watcher(StartTime="0900", StopTime="201805041535"), "has no date"),
        (watcher("C:\\in\\a.csv"), "C:/in/a.csv is a Windows path"),
        (command(r"ctmfw.exe \\server\share\a.csv CREATE"), "//server/share/a.csv is a Windows"),
        (watcher("in/a.csv"), "is relative"),
        (watcher("%%INBOX/a.csv"), "%%INBOX has no value"),
        (watcher("$HOME/a.csv"), "$HOME in its path"),
        (watcher("$PMRootDir/a.csv"), "$PMRootDir in its path"),
        (watcher("/in/a_$ENV.csv"), "$ENV in its path"),
        (watcher("/in/%ENV%/a.csv"), "%ENV% in its path"),
        (command("sudo -u etl ctmfw /in/a.csv"), "names ctmfw"),
        (command("sh -c 'ctmfw /in/a.csv'"), "names ctmfw"),
        (command("echo %%OWNER", RunAs="$(id)"), "would read as code"),
        (watcher(RerunLimit={"Times": "2"}), "not tried again"),
        (watcher(PostCommand="cat /in/a.csv"), "before or after its wait"),
        (command("D:\\jobs\\load.bat"), "for Windows"),
        (command("ctmcontb -ADD done ODAT"), "calls ctmcontb"),
        ({"Type": "Job:Dummy", "Novelty": "1"}, "Novelty has no equivalent"),
        (command(Confirm=True), "confirm"),
        (command(Novelty="1"), "Novelty has no equivalent"),
        (command(db={"Type": "Resource:Lock"}), "db (Resource:Lock)"),
        (command(x={"Type": "If:Output", "Code": "*ERR*", "a": {"Type": "Action:SetToNotOK"}}), "If:Output"),
        (command(x=on("4", a={"Type": "Action:SetToOK"})), "the status 4"),
        (command(x=on("NOTOK", a={"Type": "Run", "Folder": "Fix"})), "Run on the status NOTOK"),
        (command(Variables=[{"\\SHARED": "1"}]), "for other jobs"),
    ],
)  # fmt: skip
def test_what_would_behave_differently_is_disabled(controlm, job, reason):
    result = controlm({"J": job})
    assert result.is_disabled_for(reason)
    assert "fail" not in result.tasks["J"]


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (command('ctmfw "/in/a.csv CREATE 0'), "quote that is not closed"),
        (command("ctmfw /in/a.csv MODIFY"), "'MODIFY' is unknown"),
        (command("ctmfw" + " 0" * 13), "more than 12"),
        (command("ctmfw"), "path is empty"),
        (command("cat <<END\n{name}\nEND"), "cannot hold {name}"),
        (command("echo `echo {run}`"), "cannot hold {run}"),
        (command("echo " * 30_000), "over 100,000 characters"),
        (command(""), "no Command"),
        (command(["a"]), "Command is not text"),
        (command("a\0b"), "Command is not text"),
        (command(When="daily"), "When is not an object"),
        (command(When={"FromTime": "2560"}), "'2560' is not a time"),
        (command("%%A", Variables=[{"A": "%%B%%B"}, {"B": "x" * 3000}]), "longer than 4,000"),
        (watcher(TimeLimit="soon"), "time limit: 'soon'"),
        (watcher("/in/*/a.csv"), "only the last part"),
        (watcher("/in/{a}.csv"), "braces"),
        ({"Type": "Job:SAP:R3:CREATE"}, "Job:SAP:R3:CREATE has no equivalent"),
    ],
)
def test_a_job_that_cannot_be_imported_fails_and_the_rest_import(controlm, job, reason):
    forgiven = job | {"x": on("NOTOK", a={"Type": "Action:SetToOK"})}
    result = controlm({"Bad": folder(J=forgiven), "Good": command()})
    assert result.is_disabled_for(reason)
    assert "export, line 4: Bad/J: disabled" in result.report
    assert list(result.workflows["Bad"]["tasks"]["J"]) == ["fail"]
    assert "enabled" not in result.workflows["Good"]


def test_paths_can_be_moved(controlm):
    jobs = folder(A=watcher("d:\\Drop\\eu\\a.csv"), B=watcher("/old/in/"), C=watcher("/older/a"))
    result = controlm({"F": jobs}, paths={"D:\\drop": "/mnt/drop/", "/old": "/new"})
    paths = [task["wait_file"]["path"] for task in result.tasks.values()]
    assert paths == ["/mnt/drop/eu/a.csv", "/new/in/", "/older/a"]
    assert "case_sensitive" not in result.tasks["A"]["wait_file"]
    assert "enabled" not in result.workflow


@pytest.mark.parametrize(
    "line", ["ctmfw /in/a.csv && echo got", "ctmfw $HOME/a.csv", "ctmfw -input /etc/rules"]
)
def test_ctmfw_that_needs_a_shell_stays_a_command(controlm, line):
    result = controlm({"J": command(line)})
    assert result.tasks["J"] == {"shell": f"filebell {line}"}
    assert not result.says("PATH")


def test_only_calls_of_ctmfw_are_rewritten(controlm):
    script = (
        "# ctmfw waits\nif {} /in/a.csv; then\n  echo ctmfw ended; cat /var/ctmfw/ctmfw.log\nfi"
    )
    result = controlm({"J": {"Type": "Job:EmbeddedScript", "Script": script.format("/ctm/ctmfw")}})
    assert result.tasks["J"] == {"shell": script.format("filebell ctmfw")}
    assert "enabled" not in result.workflow


@pytest.mark.parametrize(
    "line",
    [
        "echo {run} {today} {date:%Y} {J.path} {name} {odate}", "echo '{name}' \"{path}\" \\{id} ${name}",
        "echo a | xargs -I{file} sh -c 'echo {file}' # {size}", "f=a.b_c.d; echo ${f%%.*} ${f%%_*}",
    ],
)  # fmt: skip
def test_what_only_looks_like_a_placeholder_or_variable_is_kept(controlm, line):
    result = controlm({"J": command(line)})
    assert run(result) == (subprocess.check_output(["sh", "-c", line], text=True), 0)
    assert "enabled" not in result.workflow


@pytest.mark.parametrize("name", ["R&D;(1).sh", "it's `id`.sh", "a $(id).sh"])
@pytest.mark.parametrize("through", [None, "$PLACE"])
def test_the_name_of_a_script_is_no_code(controlm, tmp_path, name, through):
    (script := tmp_path / name).write_text("echo ran")
    script.chmod(0o755)
    job = {"Type": "Job:Script", "FilePath": through or str(tmp_path), "FileName": name}
    assert run(controlm({"J": job}), PLACE=str(tmp_path)) == ("ran\n", 0)


def test_a_variable_that_is_set_again(controlm):
    own = [{"OLD": "%%DIR"}, {"DIR": "%%DIR/in"}, {"DIR": "%%DIR.2"}]
    jobs = folder(Variables=[{"DIR": "/data"}], J=command("echo %%OLD %%DIR", Variables=own))
    assert controlm({"F": jobs}).tasks["J"] == {"shell": "echo /data /data/in2"}
    doubling = [{"A": "x"}, *[{"A": "%%A%%A"}] * 99]
    assert controlm({"J": command(Variables=doubling)}).is_disabled_for("longer than 4,000")


@pytest.mark.parametrize(
    ("jobs", "words"),
    [
        ({"J": command(TimeLimit="5")}, "TimeLimit is left out"),
        ({"J": command(RerunLimit={"Times": "2"})}, "with no Rerun action"),
        ({"W": watcher(), "J": command(), "f": flow("W", "J")}, "two runs take the next one"),
    ],
)
def test_what_is_assumed_is_said(controlm, jobs, words):
    result = controlm({"F": folder(**jobs)})
    assert (result.says(words), "enabled" in result.workflow) == (True, False)


def test_variables(controlm):
    job = watcher("%%DIR/%%JOBNAME._%%$OYEAR%%OMONTH.-%%DATE..%%EXT", Variables=[{"ENV": "prod"}])
    export = {"F": folder(Variables=[{"DIR": "/%%ENV/in"}, {"ENV": "test"}, {"EXT": "txt"}], J=job)}
    result = controlm(export, values={"%%EXT": "csv"})
    assert result.tasks["J"]["wait_file"]["path"] == "/prod/in/J_{date:%Y%m}-{today:%y%m%d}.csv"
    assert result.workflow["day_starts"] == "07:00"
    assert "day_starts" not in controlm(export, new_day=0).workflow


@pytest.mark.parametrize(
    "line",
    [
        "echo a%%ODATE.b", 'echo "a%%ODATE.b"', "echo 'a%%ODATE.b'", "sh -c 'echo a%%ODATE.b'",
        "echo \"$(echo 'a%%ODATE.b')\"", "# it's\necho a%%ODATE.b", ": \\'; echo a%%ODATE.b",
        ": '\\'; echo 'a%%ODATE.b'", ": \"'\"; echo a%%ODATE.b", "echo a%%ODATE.b | awk '{print}'",
    ],
)  # fmt: skip
def test_a_date_reaches_the_command_in_any_quotes(controlm, line):
    result = controlm({"J": command(line)})
    assert result.workflow["parameters"] == {"odate": "{date:%y%m%d}"}
    assert run(result, FILEBELL_ODATE="270104") == ("a270104b\n", 0)


@pytest.mark.parametrize("variables", [[], [{"DIR": "%%DIR"}]])
def test_a_command_with_an_unknown_variable_does_not_run(controlm, variables):
    result = controlm({"J": command("echo %%DIR/*", Variables=variables)})
    assert result.is_disabled_for("%%DIR has no value")
    assert run(result) == ("", 1)


def test_scripts(controlm, tmp_path):
    (script := tmp_path / "my script").write_text('echo "$#:$2"; exit 3')
    script.chmod(0o755)
    job = {
        "Type": "Job:Script", "FilePath": f"{tmp_path}/", "FileName": script.name,
        "Arguments": ["a", "'b c'"], "PreCommand": "cd /; echo before; exit 1", "PostCommand": "echo after # done",
        "RerunLimit": {"Times": "2"},
    }  # fmt: skip
    result = controlm({"J": job})
    assert run(result) == ("before\n2:b c\nafter\n", 3)
    assert result.tasks["J"]["retries"] == 2


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        (f"#!{sys.executable}\\nimport sys\\nprint(sys.argv[1], '$HOME')\\n", "x $HOME\n"),
        ("#!/bin/bash\r\n[[ $1 ]] && echo $1 %%ODATE\r\n", "x 270104\n"),
        ("echo $1", "x\n"),
    ],
)
def test_embedded_scripts(controlm, script, printed):
    result = controlm({"J": {"Type": "Job:EmbeddedScript", "Script": script, "Arguments": ["x"]}})
    assert run(result, FILEBELL_ODATE="270104") == (printed, 0)


def test_dummies_and_forgiveness(controlm):
    forgiven = command(x=on("NOTOK", a={"Type": "Action:SetToOK"}, b={"Type": "Action:Mail"}))
    result = controlm(
        {"F": folder(A={"Type": "Job:Dummy"}, B=command("rm x", RunAsDummy=True), C=forgiven)}
    )
    assert result.tasks == {
        "A": {"sleep": 0},
        "B": {"sleep": 0},
        "C": {"shell": "true", "allow_failure": True},
    }
    assert result.says("Action:Mail on the status NOTOK is not carried out")
    assert "enabled" not in result.workflow


def test_hosts_and_accounts(controlm):
    jobs = folder(
        A=command(Host="h1", RunAs="etl"), B=command(Host="h2", RunAs="etl"), C=command(Host="h2", RunAs="ops"),
        D=command(Host="h3", RunAs="ops"),
    )  # fmt: skip
    result = controlm({"F": jobs}, workers={"etl": "loader", "ops@h3": "h2"})
    assert result.workflow["worker"] == "loader"
    assert [task.get("worker") for task in result.tasks.values()] == [None, None, "h2", "h2"]
    assert result.says("the account ops is not mapped")
    assert "enabled" not in result.workflow


def test_defaults_apply_from_the_top_down(controlm):
    export = {
        "Defaults": {
            "Host": "top", "Application": "App", "Job": {"When": {"WeekDays": ["MON"]}},
            "Job:FileWatcher": {"TimeLimit": "5"},
        },
        "F": folder(
            Defaults={"Host": "near", "When": {"FromTime": "0900"}}, A=watcher(), B=command(Host="own"), C=command(),
        ),
    }  # fmt: skip
    result = controlm(export)
    assert result.workflow["schedule"] == "0 9 * * 1"
    assert (result.workflow["worker"], result.tasks["B"]["worker"]) == ("near", "own")
    assert result.tasks["A"]["wait_file"]["timeout"] == "5m"
    assert result.says("they change no run: Application")


def test_every_shape_gives_the_same(controlm):
    jobs = {"A": watcher(), "B": command(Description="Loads it")}
    listed = [{"Name": name, **job} for name, job in jobs.items()]
    shapes = [
        {"F": folder(**jobs, order=flow("A", "B"))},
        {"F": folder("SimpleFolder", Jobs=listed, order=flow("A", "B"))},
        [folder(Name="F", Jobs=listed, order=flow("A", "B"))],
        {"Folders": [folder(Name="F", Jobs=listed, Flows=[flow("A", "B")])]},
        {
            "F": folder(SubFolders=[folder("SubFolder", Name="S", **jobs)]),
            "order": flow("F:S:A", "F:S:B"),
        },
    ]
    results = [controlm(shape).workflows for shape in shapes]
    assert results[0]["F"]["tasks"]["B"] == {
        "description": "Loads it",
        "shell": "true",
        "needs": ["A"],
    }
    assert results == [results[0]] * len(shapes)


def test_names_that_repeat_are_all_kept(controlm):
    export = '{"F": {"Type": "Folder", "J": {"Type": "Job:Dummy"}, "J": {"Type": "Job:Command", "Command": "b"}}}'
    first, second = controlm(export, export).workflows.items()
    assert first[1]["tasks"] == {"J": {"sleep": 0}, "J (2)": {"shell": "b"}}
    assert ("enabled" in first[1], second[0], second[1]["enabled"]) == (False, "F (2)", False)


def test_what_is_no_job_is_reported(controlm):
    result = controlm(
        {"db": {"Type": "ConnectionProfile:Database", "Password": "s3cret"}, "J": command()}
    )
    assert result.says("line 2: db: note: it is no job or folder")
    assert "s3cret" not in result.text + result.report
