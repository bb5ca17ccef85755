// Keeps the names in a workflow's form in step: of tasks where they are needed, and of events.

import { itemsOf } from "./form-values.js";
import { update } from "./form.js";

const form = document.querySelector("form[data-section=workflows]");
const events = form.querySelector("[name=events]");
const all = (selector) => [...form.querySelectorAll(selector)];
const typed = (input) => input.value.trim();
const taskNames = () => itemsOf(form.querySelector("[data-key=tasks]")).map((task) => task.querySelector("input"));
const needing = (name) => all("[list=task-names]").filter((input) => name && typed(input) === name);
const declared = () => events.value.split("\n").map((line) => line.trim()).filter(Boolean);
const isTaken = (name, except) => taskNames().some((input) => input !== except && typed(input) === name);

let known = new Map(); // Each task's name field, and the name by which others need that task.
const added = new Set(); // The events that were declared for the user, and may be taken back.

function suggest(list, names) {
  document.getElementById(list).replaceChildren(...names.filter(Boolean).map((name) => new Option(name)));
}

function follow() {
  const inputs = taskNames();
  const gone = [...known].filter(([input]) => !input.isConnected);
  // When all have gone, the form was filled anew.
  for (const [, name] of gone.length < known.size ? gone : []) {
    if (!isTaken(name)) for (const need of needing(name)) need.closest(".item").remove();
  }
  known = new Map(inputs.map((input) => [input, known.get(input) ?? typed(input)]));
  const used = all("[list=event-names]").filter((input) => !input.closest("[hidden]")).map(typed);
  const kept = declared().filter((name) => !added.has(name));
  if (document.activeElement === events) added.clear();
  else {
    const missing = [...new Set(used)].filter((name) => name && !kept.includes(name));
    added.clear();
    for (const name of missing) added.add(name);
    events.value = [...kept, ...missing].join("\n");
  }
  suggest("task-names", inputs.map(typed));
}

form.addEventListener("edited", follow);
form.addEventListener("focusin", () => suggest("event-names", declared()));
form.addEventListener("change", ({ target }) => {
  if (!known.has(target) || !typed(target) || isTaken(typed(target), target)) return;
  if (!isTaken(known.get(target), target)) for (const need of needing(known.get(target))) need.value = typed(target);
  known.set(target, typed(target));
  update(form);
});
suggest("zones", ["UTC", ...Intl.supportedValuesOf("timeZone")]);
follow();
