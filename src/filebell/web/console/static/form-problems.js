// Puts each problem beside its field.

import { element } from "./form-drawing.js";

let serial = 0;

const controlOf = (field) => [...field.querySelectorAll("input, select, textarea, button")].find((it) => !it.closest("[hidden]"));

export function clearProblems(part) {
  for (const note of part.querySelectorAll(".problem")) note.remove();
  for (const control of part.querySelectorAll("[aria-invalid]")) {
    control.ariaInvalid = null;
    control.setAttribute("aria-describedby", control.getAttribute("aria-describedby").replace(/ ?problem-\d+/g, ""));
  }
}

// The field of the key, or of the nearest key above it. A missing key is named in the message.
export function fieldOf({ key, message, field }, places) {
  const missing = message.match(/^the key '(\w+)' is missing|^it needs one of ([\w, ]+);/);
  const wanted = (missing?.[1] ?? missing?.[2])?.split(", ").map((name) => places.get(key ? `${key}.${name}` : name)).find(Boolean);
  if (wanted) return [wanted, "This is needed."];
  for (let keys = key?.split("."); !field && keys.length; keys.pop()) field = places.get(keys.join("."));
  return [field, message[0].toUpperCase() + message.slice(1)];
}

// Returns the words that belong to no field.
export function showProblems(form, problems, places) {
  const general = [];
  // A key that mirrors another has that one's problems over again.
  const isEcho = ({ key, message }, at) => !places.has(key) && problems.slice(0, at).some((it) => it.message === message && it.key !== key);
  for (const problem of problems.filter((it, at) => !isEcho(it, at))) {
    const [field, words] = fieldOf(problem, places);
    const control = field && controlOf(field);
    if (!control) {
      general.push(problem.key ? `${problem.key}: ${problem.message}` : words);
      continue;
    }
    const note = Object.assign(element("p", "problem", words), { id: `problem-${++serial}` });
    field.insertBefore(note, field.querySelector(":scope > .help"));
    control.ariaInvalid = "true";
    control.setAttribute("aria-describedby", `${control.getAttribute("aria-describedby") ?? ""} ${note.id}`);
    for (let fold = field.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  }
  const first = form.querySelector("[aria-invalid]");
  first?.focus({ preventScroll: true });
  first?.scrollIntoView({ block: "center" });
  return general;
}
