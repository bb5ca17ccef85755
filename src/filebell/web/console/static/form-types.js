// How each type of field shows a value, and takes one. An empty field takes `undefined`.

import { element } from "./form-drawing.js";

export class Mistake extends Error {} // Its `cause` may be the part of the field that is at fault.

export const isRecord = (value) => typeof value === "object" && !Array.isArray(value);
const control = (field) => field.querySelector("input, select, textarea");
const part = (field, name) => field.querySelector(`[data-part="${name}"]`);
const typed = (field) => control(field).value.trim() || undefined;
const isNumber = (text) => /^\d+(\.\d+)?$/.test(text);

function put(element, value = "") {
  const isOffered = !element.options || [...element.options].some((option) => option.value === String(value));
  if (!isOffered && value !== "") element.add(new Option(value));
  element.value = value;
  if (element.selectedIndex < 0) element.selectedIndex = 0;
}

const text = { show: (field, value) => put(control(field), value), take: typed };
const joined = (separator, take) => ({
  show: (field, value) => put(control(field), [value ?? []].flat().join(separator)),
  take: (field) => typed(field) && take(typed(field)),
});

const amount = {
  show(field, value = "") {
    const [, number, unit] = String(value).match(/^(\d+(?:\.\d+)?) ?([a-zA-Z]*)$/) ?? [];
    const units = part(field, "unit");
    const option = [...units.options].find((it) => it.value === unit || (unit === "" && !it.index));
    control(field).value = option ? number : value;
    units.value = option?.value ?? units.dataset.usual;
  },
  take: (field) => (isNumber(typed(field)) ? typed(field) + part(field, "unit").value : typed(field)),
  changed: (field) => (part(field, "unit").hidden = /[a-z]/i.test(control(field).value)),
};

const secret = {
  show(field, value = "") {
    const [from, where] = isRecord(value) ? Object.entries(value)[0] : ["text", value];
    const stored = part(field, "from").querySelector("[value=hidden]");
    stored.hidden = stored.disabled = from !== "hidden";
    part(field, "from").value = from;
    control(field).value = from === "hidden" ? "" : where;
  },
  take(field) {
    const from = part(field, "from").value;
    if (from === "text") return control(field).value || undefined;
    if (from !== "hidden") return typed(field) && { [from]: typed(field) };
    if (!field.closest("form").dataset.version) throw new Mistake("Secrets are not copied. Type it again.");
    return { hidden: true };
  },
  changed(field, target) {
    const [input, from] = [control(field), part(field, "from")];
    if (target === from) input.value = ""; // Or a password would show, and be saved, as a variable's name.
    if (input.value && from.value === "hidden") from.value = "text";
    input.type = ["text", "hidden"].includes(from.value) ? input.dataset.mask : "text";
    input.placeholder = from.selectedOptions[0].dataset.hint;
  },
};

// Spaces separate and quotes group. Nothing else is special, not even a backslash.
function words(line) {
  const found = line.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+|["']/g) ?? [];
  if (found.some((word) => /^["']$/.test(word))) throw new Mistake("A quote is not closed. Put a ' inside \"double quotes\".");
  return found.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
const OPERATOR = /(?<=^|\s)(\|\|?|&&?|\d?>\S*|<|;)(?=\s|$)/;
const quoted = (word) => (/^[^\s"']+$/.test(word) && !OPERATOR.test(word) ? word : `"${word.replaceAll('"', `"'"'"`)}"`);
const lines = (all) => all.split("\n").filter((line) => line.trim());

const command = {
  show(field, value = []) {
    part(field, "lines").checked = false;
    control(field).value = value.map(quoted).join(" ");
  },
  take(field) {
    const line = control(field).value;
    if (part(field, "lines").checked) return typed(field) && lines(line);
    const [operator] = line.replace(/"[^"]*"|'[^']*'/g, "x").match(OPERATOR) ?? [];
    if (operator) throw new Mistake(`No shell reads this line. For ${operator} choose a shell script, or quote it to pass it on.`);
    return typed(field) && words(line);
  },
  changed(field, target) {
    const [input, asLines, shown] = [control(field), part(field, "lines"), part(field, "words")];
    try {
      if (target === asLines && !asLines.checked) input.value = lines(input.value).map(quoted).join(" ");
      else if (target === asLines) {
        asLines.checked = false;
        if (words(input.value).some((word) => !word.trim() || word.includes("\n"))) throw new Mistake("An argument is empty or has several lines, so it needs its quotes.");
        input.value = words(input.value).join("\n");
        asLines.checked = true;
      }
      const all = command.take(field) ?? [];
      shown.replaceChildren(...(all.length ? ["Runs", ...all.map((word) => element("code", "", word || '""'))] : []));
    } catch (error) {
      shown.textContent = error.message;
    }
  },
};

const URL_PARTS = /^\s*(\w+):\/\/(?:([^/:]*)(?::([^/]*))?@)?(\[[^\]]*\]|[^/:]+)(?::(\d+))?(\/.*)?$/;
const decoded = (encoded = "") => new URLSearchParams(`it=${encoded.replace(/[+&]/g, encodeURIComponent)}`).get("it");

const address = {
  show(field, url = "") {
    const [, scheme, user, , host, port, folder] = url.match(URL_PARTS) ?? [];
    const values = { scheme: scheme?.toLowerCase(), user: decoded(user), host, port, folder };
    for (const [name, value] of Object.entries(values)) put(part(field, name), value);
  },
  take(field) {
    const value = (name) => (part(field, name).closest("[hidden]") ? "" : part(field, name).value.trim());
    const refuse = (name, words) => {
      throw new Mistake(words, { cause: part(field, name).closest(".field") });
    };
    const [scheme, user, port, folder] = ["scheme", "user", "port", "folder"].map(value);
    const host = value("host").replace(/^[\da-f.]*(:[\da-f.]*){2,}$/i, "[$&]");
    if (!/^([\p{L}\d_.-]+|\[[\da-f:.]+\])$/iu.test(host)) refuse("host", host ? "Give its name alone, with no port or folder." : "This is needed.");
    if (port && !(/^\d+$/.test(port) && port > 0 && port < 65536)) refuse("port", "Give a number from 1 to 65535.");
    return `${scheme}://${user && `${encodeURIComponent(user)}@`}${host}${port && `:${port}`}${folder.replace(/^(?=[^/])/, "/")}`;
  },
  changed(field, target, how) {
    const pasted = target === part(field, "host") && how === "insertFromPaste" && target.value.match(URL_PARTS);
    if (pasted) address.show(field, target.value);
    if (pasted?.[3]) secret.show(field.closest("form").querySelector("[data-key=password]"), decoded(pasted[3]));
    part(field, "port").placeholder = { sftp: 22, ftp: 21, ftps: 21, smb: 445 }[part(field, "scheme").value] ?? "";
  },
};

export const TYPES = {
  address,
  text,
  amount,
  secret,
  command,
  verbatim: { ...text, take: (field) => typed(field) && control(field).value },
  constant: { show() {}, take: (field) => JSON.parse(field.dataset.value) },
  mirror: { show() {} },
  kept: { show() {}, take() {} },
  flag: {
    show: (field, value) => (control(field).checked = value ?? control(field).defaultChecked),
    take(field, before) {
      const { checked, defaultChecked } = control(field);
      // Without `enabled: true`, what was switched off in a list would stay off.
      return checked !== defaultChecked || (checked && before === false) ? checked : undefined;
    },
  },
  commas: joined(", ", (all) => all.match(/(?:"[^"]*"|[^,])+/g)?.map((it) => it.trim()).filter(Boolean)),
  lines: joined("\n", lines),
  days: joined(", ", (all) => (/^\d+[-/.]\d+[-/.]\d+([\s,]|$)/.test(all) ? all.split(/[\s,]+/).filter(Boolean) : all)),
};
