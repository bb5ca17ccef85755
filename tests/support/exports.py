"""Builds exports, and imports them."""

import json
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

import yaml

from filebell.config.file import load_config
from filebell.importers import controlm, document, powercenter
from filebell.importers.settings import Settings
from filebell.operations.check_plan import validate


@dataclass
class Result:
    text: str
    report: str

    def __post_init__(self):
        self.config = yaml.load(self.text, yaml.CSafeLoader)
        self.workflows = self.config.get("workflows", {})

    @property
    def workflow(self):
        [workflow] = self.workflows.values()
        return workflow

    @property
    def tasks(self):
        return self.workflow["tasks"]

    def says(self, words):
        """In the report, and in a comment."""
        comments = [line for line in self.text.splitlines() if line.lstrip().startswith("#")]
        return words in self.report and any(words in line for line in comments)

    def is_disabled_for(self, words):
        lines = [line for line in self.report.splitlines() if ": disabled: " in line]
        is_off = "enabled: false" in self.text
        return is_off and self.says(words) and any(words in line for line in lines)


def importer(folder, product):
    """Each result has passed the validation of `filebell check`."""

    def run(*exports, **settings):
        files = [folder / f"export{number or ''}" for number in range(len(exports))]
        for file, export in zip(files, exports, strict=True):
            content = json.dumps(export, indent=1) if isinstance(export, dict | list) else export
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        convert = {"controlm": controlm, "powercenter": powercenter}[product].convert
        imported = convert([str(file) for file in files], Settings(**settings))
        (config := folder / "filebell.yaml").write_text(text := document.write(imported))
        validate(load_config(config), folder / "home")
        return Result(text, "\n".join(document.report(imported)).replace(f"{folder}/", ""))

    return run


def folder(kind="Folder", **members):
    return {"Type": kind, **members}


def command(line="true", **settings):
    return {"Type": "Job:Command", "Command": line, **settings}


def watcher(path="/in/a.csv", mode="Create", **settings):
    return {"Type": f"Job:FileWatcher:{mode}", "Path": str(path), **settings}


def flow(*names):
    return {"Type": "Flow", "Sequence": list(names)}


def events(kind, *names):
    bare = ("OR", "(", ")")
    items = [n if isinstance(n, dict) or n in bare else {"Event": n} for n in names]
    return {"Type": f"{kind}Events", "Events": items}


def on(status, **actions):
    return {"Type": "If:CompletionStatus", "CompletionStatus": status, **actions}


def tag(name, /, *children, **attributes):
    words = "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items())
    return f"<{name}{words}>{''.join(children)}</{name}>\n"


def task(name, kind, *children, instance=(), attributes=()):
    """A PowerCenter task with its instance."""
    given = [tag("ATTRIBUTE", NAME=key, VALUE=value) for key, value in dict(attributes).items()]
    element = {"Session": "SESSION", "Worklet": "WORKLET"}.get(kind, "TASK")
    return tag(element, *given, *children, NAME=name, TYPE=kind) + tag(
        "TASKINSTANCE", NAME=name, TASKNAME=name, TASKTYPE=kind, **dict(instance)
    )


def commands(name, *lines, strict="YES", **instance):
    pairs = [
        tag("VALUEPAIR", EXECORDER=n, VALUE=line) for n, line in enumerate(lines or ["true"], 1)
    ]
    attributes = {"Fail task if any command fails": strict}
    return task(name, "Command", *reversed(pairs), instance=instance, attributes=attributes)


def link(source, target, condition=""):
    if condition in ("Succeeded", "Failed"):
        condition = f"${source}.Status = {condition}"
    return tag("WORKFLOWLINK", FROMTASK=source, TOTASK=target, CONDITION=condition)


def worklet(name, *members, **instance):
    return task(name, "Worklet", task("Start", "Start"), *members, instance=instance)


def powermart(*members, shared="", **attributes):
    attributes = {"NAME": "wf", "SERVERNAME": "IS", **attributes}
    workflow = tag("WORKFLOW", task("Start", "Start"), *members, **attributes)
    inside = tag("REPOSITORY", tag("FOLDER", shared, workflow, NAME="SALES"), NAME="Repo")
    return '<!DOCTYPE POWERMART SYSTEM "powrmart.dtd">\n' + tag("POWERMART", inside)
