import codecs
import copy
import json
import re
import sys
from datetime import datetime, timedelta
from itertools import takewhile
from random import Random

import pytest
import yaml
from cronsim import CronSim

from filebell.errors import UsageError
from filebell.importers import controlm as from_controlm
from filebell.importers import cron, document, files
from filebell.importers.settings import Settings
from tests.support.exports import (
    command,
    commands,
    events,
    flow,
    folder,
    link,
    on,
    powermart,
    tag,
    task,
    watcher,
    worklet,
)

JOB = '<DEFTABLE>\n<FOLDER FOLDER_NAME="F"><JOB JOBNAME="J" CMDLINE="echo {}"/></FOLDER></DEFTABLE>'
RICH = {
    "Defaults": {"Host": "h", "Job": {"When": {"WeekDays": ["MON"], "FromTime": "0100"}}},
    "F": folder(
        Variables=[{"D": "/in"}],
        W=watcher("%%D/a*", MinimalAge="1H", TimeLimit="5", StartTime="0100", StopTime="+0100", Rerun={"Every": "2"}),
        S=folder("SubFolder", Jobs=[command("ctmfw /a DELETE", Name="C", o=events("Add", "c"), RerunLimit={"Times": "1"})]),
        L=command("echo %%ODATE", i=events("WaitFor", "c", "OR", "d"), x=on("NOTOK", a={"Type": "Action:SetToOK"})),
        E={"Type": "Job:EmbeddedScript", "Script": "#!/bin/sh\\necho", "Arguments": ["a"], "Description": "d"},
        f=flow("W", "E"),
    ),
}  # fmt: skip
ODD = [
    None,
    True,
    "",
    " ",
    "0",
    "-1",
    "x" * 300,
    "{path}",
    "{a.path}",
    "a://b",
    "a\nb",
    "\0",
    "\ud800",
    "<<",
    "%%",
    "Flow",
    "Folder",
    [],
    [[]],
    {},
    [{}],
    {"Type": "If"},
]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: it is empty"),
        ("name,path\na,b\n", "line 1: not valid JSON"),
        ('{\n"J": {"Type": "Job:Dummy",}\n}', "line 2: not valid JSON"),
        ('{\n\n"J": {"Type": "Job', "line 3: not valid JSON"),
        (b'{\n"caf\xe9": 1}', "line 2: it is not UTF-8"),
        ('{"name": "package", "version": "1"}', "line 1: it holds no Control-M job"),
        ("[1]", "line 1: it holds no Control-M job"),
        ("\n" + "[" * 100_000, "line 2: it is nested more than 64 deep"),
        ("<a>" * 100_000, "line 1: it is nested more than 64 deep"),
        ("<DEFTABLE>\n<JOB>\n</DEFTABLE>", "line 3: not valid XML: mismatched tag"),
        (
            '<?xml version="1.0" encoding="Shift_JIS"?><DEFTABLE/>',
            "line 1: its encoding cannot be read",
        ),
        ("\n\n<html/>", "line 3: <html> is not from Control-M"),
        (
            powermart(),
            "line 2: <POWERMART> is not from Control-M. Use `filebell import powercenter`",
        ),
        (
            '<!DOCTYPE a [<!ENTITY b "c">]>' + JOB.format("&b;"),
            "line 1: its DOCTYPE declares entities",
        ),
        ('<!DOCTYPE a SYSTEM "a.dtd">' + JOB.format("&b;"), "line 2: it uses an entity"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_line(controlm, content, message):
    with pytest.raises(UsageError, match=re.escape(f"export, {message}")):
        controlm(content)


@pytest.mark.parametrize("content", ['{"a": 1}', "<DEFTABLE/>", "<POWERMART/>"])
def test_powercenter_refuses_other_files(powercenter, content):
    with pytest.raises(UsageError, match="export, line 1"):
        powercenter(content)


def test_a_dtd_is_not_loaded(controlm, tmp_path):
    (dtd := tmp_path / "a.dtd").write_text('<!ATTLIST JOB NODEID CDATA "loaded">')
    result = controlm(f'<!DOCTYPE DEFTABLE SYSTEM "{dtd}"><!-- R&D -->' + JOB.format("&amp;&#65;"))
    assert result.workflow == {"tasks": {"J": {"shell": "echo &A"}}}


def test_a_file_past_the_limit_is_refused(controlm, monkeypatch):
    monkeypatch.setattr(files, "LARGEST", 1024)
    with pytest.raises(UsageError, match="larger than 1 KB"):
        controlm(" " * 1025)


@pytest.mark.parametrize(
    "text",
    [json.dumps({"F": folder(J=command("echo é"))}, indent=1, ensure_ascii=False), JOB.format("é")],
)
def test_a_file_as_people_save_it(controlm, text):
    forms = [
        codecs.BOM_UTF8 + text.encode(),
        text.replace("\n", "\r\n"),
        text.encode("utf-16"),
        f"\n\n{text}\n",
    ]
    if text.startswith("<"):
        forms.append(f'\n<?xml version="1.0" encoding="ISO-8859-1"?>{text}'.encode("latin-1"))
    for form in forms:
        assert controlm(form).tasks == {"J": {"shell": "echo é"}}


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_any_odd_value_still_gives_a_valid_file(controlm):
    random = Random(1)
    for _ in range(150):
        export = copy.deepcopy(RICH) | {"Sound": command()}
        for holder, key in random.sample([*places(export["F"]), *places(export["Defaults"])], 3):
            odd = copy.deepcopy(random.choice(ODD))
            if isinstance(odd, str) and isinstance(holder, dict) and random.random() < 0.3:
                holder[odd] = holder.pop(key)
            else:
                holder[key] = odd
        assert "Sound" in controlm(export).workflows


def test_any_odd_attribute_still_gives_a_valid_file(powercenter):
    export = powermart(
        task("f", "Event Wait", attributes={"Filewatch name": "/a"}), task("r", "Event Raise", attributes={"User Defined Event": "e"}),
        worklet("w", commands("c", "a", "b"), task("s", "Session"), link("Start", "c"), link("c", "s", "Failed")),
        task("t", "Timer", tag("TIMER", tag("RECURRING", DAYS=1))),
        link("Start", "f"), link("f", "w"), link("w", "r", "Succeeded"), link("r", "t"),
    )  # fmt: skip
    random, pieces = Random(1), export.split('"')
    for _ in range(150):
        changed = list(pieces)
        for place in random.sample(range(3, len(pieces), 2), 3):
            changed[place] = random.choice(
                ["", " ", "x" * 300, "{path}", "a&#10;b", "$$A", "-1", *pieces[3::8]]
            )
        assert powercenter('"'.join(changed)).tasks


@pytest.mark.parametrize("seed", range(30))
def test_cron_lines_fire_on_the_days_and_at_the_times(seed):
    random = Random(seed)
    months = random.choice([cron.MONTHS, random.sample(cron.MONTHS, 3)])
    month_days, week_days = (
        random.sample(every, random.randint(0, 3)) for every in (range(1, 28), cron.WEEK_DAYS)
    )
    latest = cron.DAY if week_days and len(months) < 12 else 2 * cron.DAY
    times = tuple(random.sample(range(0, latest, 30), 3))
    lines = cron.lines(
        cron.days(months, month_days) | cron.days(months, week_days=week_days), times
    )
    start, end = datetime(2027, 12, 31, 23, 59), datetime(2029, 1, 1)
    days = (datetime(2027, 12, 31) + timedelta(n) for n in range(368))
    days = [
        d
        for d in days
        if d.month in months and (d.day in month_days or d.isoweekday() % 7 in week_days)
    ]
    wanted = {
        at for day in days for time in times if start < (at := day + timedelta(minutes=time)) < end
    }
    assert {at for line in lines for at in takewhile(end.__gt__, CronSim(line, start))} == wanted


def many(shape, number):
    names = [f"J{n}" for n in range(number)]
    if shape == "chain":
        return {"F": folder(**dict.fromkeys(names, watcher()), f=flow(*names))}
    if shape == "one event":
        jobs = dict.fromkeys(names, command(o=events("Add", "e")))
        return {
            "F": folder(
                **jobs,
                S=folder("SubFolder", **dict.fromkeys(names, command(i=events("WaitFor", "e")))),
            )
        }
    if shape == "watches":
        return {
            "F": folder(
                **dict.fromkeys(names, watcher(Rerun={"Every": 1}, o=events("Add", "e"))),
                L=command(i=events("WaitFor", "e")),
            )
        }
    return {"Jobs": [command(Name="Same", i=events("WaitFor", "e"), o=events("Add", "f"))] * number}


@pytest.mark.parametrize("shape", ["chain", "one event", "watches", "one name"])
def test_the_cost_grows_with_the_jobs_and_no_faster(tmp_path, shape):
    def cost(number):
        (file := tmp_path / "export").write_text(json.dumps(many(shape, number)))
        calls = []
        sys.setprofile(lambda *_: calls.append(None))
        try:
            text = document.write(from_controlm.convert([str(file)], Settings()))
        finally:
            sys.setprofile(None)
        return len(calls), len(text)

    assert all(large < 5.5 * small for small, large in zip(cost(100), cost(500), strict=True))


def test_the_command(site):
    (site.root / "a.json").write_text(
        json.dumps({"J": command("echo %%A", RunAs="etl", x=on("OK", a={"Type": "Mail"}))})
    )
    ended = site.run(
        "import",
        "controlm",
        "a.json",
        "--set",
        "A=1",
        "--run-as",
        "etl=w",
        "--new-day",
        "0500",
        "--timezone",
        "UTC",
    )
    assert yaml.safe_load(ended.stdout)["workflows"]["J"] == {
        "schedule": "0 5 * * *", "overlap": "allow", "timezone": "UTC", "worker": "w", "tasks": {"J": {"shell": "echo 1"}},
    }  # fmt: skip
    assert "a.json, line 1: J: note: Mail on the status OK is not carried out\n" in ended.stderr
    for words in (
        ["missing.json"],
        ["a.json", "--set", "A"],
        ["a.json", "--run-as", "a="],
        ["a.json", "--new-day", "25:00"],
    ):
        assert not site.run("import", "controlm", *words, code=2).stdout
