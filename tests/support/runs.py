"""Starts runs and follows them through the API of a real service."""

from tests.support.site import until

ENDED = ("succeeded", "failed", "skipped", "cancelled")


def note(words):
    """A task that adds a line to the file `trace`."""
    return {"shell": f'echo "{words}" >> trace'}


def held(name):
    """A task that notes its start, and ends once the file `NAME.go` is there."""
    return {
        "shell": f'echo "{name} $FILEBELL_ATTEMPT" >> trace; echo $$ > {name}.pid;'
        f' until [ -e {name}.go ]; do sleep 0.05; done; echo "{name} ended" >> trace'
    }


class Run:
    def __init__(self, served, run_id):
        self.served, self.id = served, run_id

    @classmethod
    def start(cls, served, workflow, **parameters):
        reply = served.api.post("/runs", json={"workflow": workflow, "parameters": parameters})
        assert reply.status_code == 201, reply.text
        return cls(served, reply.json()["id"])

    @classmethod
    def all(cls, served, number, **query):
        """Waits until there are this many, and gives them oldest first."""

        def listed():
            found = served.api.get("/runs", params={"sort": "started", **query}).json()["items"]
            return found if len(found) >= number else None

        return [cls(served, run["id"]) for run in until(listed)]

    def now(self):
        run = self.served.api.get(f"/runs/{self.id}").json()
        return run | {"tasks": {task["name"]: task for task in run["tasks"]}}

    def when(self, condition):
        return until(lambda: run if condition(run := self.now()) else None)

    def task(self, name, state, detail=""):
        """Waits until the task is so."""

        def is_so(run):
            task = run["tasks"].get(name)
            return task and task["state"] == state and detail in task["detail"]

        return self.when(is_so)["tasks"][name]

    def ends(self, state="succeeded"):
        run = self.when(lambda run: run["state"] in ENDED)
        assert run["state"] == state, run["detail"]
        return run

    def do(self, verb, status=200, **body):
        reply = self.served.api.post(f"/runs/{self.id}/{verb}", json=body or None)
        assert reply.status_code == status, reply.text
        return reply.json()


def states(run):
    return {name: task["state"] for name, task in run["tasks"].items()}
