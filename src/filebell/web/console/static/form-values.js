// Puts a definition into a form and takes it out again. templates/forms/fields.html draws the parts.
// What the user did not touch comes out exactly as it went in, keys that no field shows included.

import { Mistake, TYPES, isRecord } from "./form-types.js";

const loaded = new WeakMap(); // For each field and scope: what it was given, and how it looked then.
let serial = 0;

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
export const itemsOf = (list) => [...list.querySelector(".items").children];
const scopeOf = (element) => element.parentElement.closest("[data-scope]");
const within = (scope, selector) => [...scope.querySelectorAll(selector)].filter((it) => scopeOf(it) === scope);
const isShown = (field) => !field.closest("[data-when][hidden]");
const looks = (field) => [...field.querySelectorAll("input, select, textarea")].map((it) => [it.value, it.checked]);

// Shows each `data-when="name=one other"` while the nearest control of that name has such a value.
export function reveal(root) {
  for (const part of root.querySelectorAll("[data-when]")) {
    const [, name, not, values] = part.dataset.when.match(/^(.*?)(!?)=(.*)$/);
    let control;
    for (let scope = scopeOf(part); !control; scope = scopeOf(scope)) [control] = within(scope, `[name="${name}"]`);
    const value = control.type === "checkbox" ? String(control.checked) : control.value;
    part.hidden = values.split(" ").includes(value) === Boolean(not);
  }
}

function fits({ dataset }, values) {
  const value = values[dataset.key];
  if (dataset.type === "mirror") return same(value, values[dataset.of]);
  if (value === undefined) return false;
  if (dataset.type === "constant") return value === JSON.parse(dataset.value);
  return dataset.type !== "group" || isRecord(value) || Boolean(dataset.short);
}

// A choice has no key. It takes the first option under which a field has a value.
function choose(scope, select, values) {
  const has = (option) =>
    within(scope, `[data-when^="${select.name}="]`)
      .filter((part) => part.dataset.when.split("=")[1] === option.value)
      .flatMap((part) => within(scope, "[data-key]").filter((field) => part.contains(field)))
      .some((field) => field.dataset.type !== "kept" && fits(field, values));
  const otherwise = Object.keys(values).length && select.querySelector("[data-otherwise]");
  select.value = ([...select.options].find(has) || otherwise || select.options[0]).value;
}

function spelledOut({ short, plain }, value) {
  if (isRecord(value) && !plain) return value;
  return value === undefined ? {} : Object.fromEntries((plain ?? short).split(" ").map((key) => [key, value]));
}

function fillScope(scope, value, name) {
  const values = { ...spelledOut(scope.dataset, value), ...(name === undefined ? {} : { $name: name }) };
  loaded.set(scope, { value, values });
  for (const select of within(scope, "select[data-choice]")) choose(scope, select, values);
  for (const field of within(scope, "[data-key]")) {
    const { key, type } = field.dataset;
    const given = fits(field, values) ? values[key] : undefined;
    if (type === "group") fillScope(field, given);
    else if (type === "list") fillList(field, given);
    else TYPES[type].show(field, given);
    loaded.set(field, { ...loaded.get(field), value: given, looks: looks(field) });
    const folded = field.closest("details");
    if (given !== undefined && folded && scope.contains(folded)) folded.open = true;
  }
  for (const help of within(scope, ".field > .help:not([id])")) {
    help.id = `help-${++serial}`;
    help.parentElement.querySelector("input, select, textarea")?.setAttribute("aria-describedby", help.id);
  }
}

function entriesOf({ named }, value) {
  if (named === undefined) return [value ?? []].flat().map((item) => [undefined, item]);
  return Array.isArray(value) ? value.map((name) => [name, named]) : Object.entries(value ?? {});
}

function appendItem(list, value, name) {
  const item = list.querySelector(":scope > template").content.firstElementChild.cloneNode(true);
  list.querySelector(".items").append(item);
  fillScope(item, value, name);
  return item;
}

function fillList(list, value) {
  list.querySelector(".items").replaceChildren();
  for (const [name, item] of entriesOf(list.dataset, value)) appendItem(list, item, name);
  if (value === undefined && "first" in list.dataset) appendItem(list);
}

export function addItem(list, value) {
  const item = appendItem(list, value);
  reveal(item);
  return item;
}

export function fill(form, definition) {
  fillScope(form, definition);
  reveal(form);
  for (const field of form.querySelectorAll("[data-key]")) loaded.get(field).wasShown = isShown(field);
}

function takeField(field, path, found) {
  const { type } = field.dataset;
  found.places.set(path.join("."), field);
  if (type === "group") return takeScope(field, path, found);
  const before = loaded.get(field);
  try {
    if (type !== "list" && field.querySelector("[required]")?.value.trim() === "") throw new Mistake("This is needed.");
    const value = type === "list" ? takeList(field, path, found) : TYPES[type].take(field, before.value);
    const isUntouched = before.wasShown !== false && type !== "list" && same(looks(field), before.looks);
    return isUntouched ? (before.value ?? value) : value;
  } catch (error) {
    if (!(error instanceof Mistake)) throw error;
    found.problems.push({ key: path.join("."), message: error.message, field: error.cause });
  }
}

function takeScope(scope, path, found) {
  const before = loaded.get(scope);
  const { short, plain } = scope.dataset;
  const values = { ...before.values };
  const fields = within(scope, "[data-key]").filter((field) => field.dataset.key !== "$name");
  for (const field of fields) if (loaded.get(field).wasShown) values[field.dataset.key] = undefined;
  for (const field of fields.filter(isShown)) {
    const { key, of } = field.dataset;
    values[key] = of ? values[of] : takeField(field, key === plain ? path : [...path, key], found);
    if (key === short) found.places.set(path.join("."), field);
  }
  if (same(values, before.values)) return before.value;
  const given = Object.entries(values).filter(([key, value]) => key !== "$name" && value !== undefined);
  if (plain || (given.length === 1 && given[0][0] === short && !isRecord(before.value))) return values[plain ?? short];
  return given.length ? Object.fromEntries(given) : undefined;
}

function takeList(list, path, found) {
  const isNamed = "named" in list.dataset;
  const entries = [];
  for (const item of itemsOf(list)) {
    const [naming] = within(item, '[data-key="$name"]');
    const name = naming && TYPES[naming.dataset.type].take(naming);
    const place = [...path, isNamed ? (name ?? `#${entries.length}`) : entries.length];
    found.places.set(place.join("."), item);
    const value = takeScope(item, place, found);
    if (value === undefined && name === undefined) continue;
    if (isNamed && (name === undefined || entries.some(([other]) => other === name))) {
      found.problems.push({ field: naming, message: name ? "Another one has this name." : "Give it a name." });
    }
    entries.push([name, value ?? (item.dataset.plain ? "" : {})]);
  }
  const before = loaded.get(list).value;
  if (same(entries, entriesOf(list.dataset, before))) return before;
  if (!entries.length) return undefined;
  return isNamed ? Object.fromEntries(entries) : entries.map(([, value]) => value);
}

// `places` has the field for each dotted key, and `problems` what cannot even be sent.
export function take(form) {
  const found = { places: new Map(), problems: [] };
  return { definition: takeScope(form, [], found) ?? {}, ...found };
}
