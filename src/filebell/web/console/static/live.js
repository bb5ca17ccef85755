// Keeps each element that has `data-live` and an id up to date, without losing the user's place.

const PAUSE = 3000;
const FOCUSABLE = "a, button, input, select, summary, [tabindex]";
const regions = () => [...document.querySelectorAll("[data-live]")];
const drawn = new Map(regions().map((region) => [region.id, region.innerHTML]));
let timer;

function isInUse(region) {
  const selection = getSelection();
  const isSelecting = !selection.isCollapsed && region.contains(selection.anchorNode);
  return isSelecting || region.querySelector("select:focus, :active") !== null;
}

const markOf = (element) => element.id || element.getAttribute("href") || (element.dataset.api ?? "") + element.textContent + element.ariaLabel;

function redraw(region, fresh) {
  const kept = [...region.querySelectorAll("[id]:checked, details[id][open]")].map(({ id }) => id);
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const place = [...region.querySelectorAll(FOCUSABLE)].indexOf(focused);
  const scrolled = [...region.querySelectorAll("[id][tabindex]")].map((it) => [it.id, it.scrollLeft, it.scrollTop]);
  const chosen = [...region.querySelectorAll("select[id]")].filter((it) => !it.selectedOptions[0].defaultSelected).map((it) => [it.id, it.value]);
  const mark = focused && markOf(focused);
  region.replaceChildren(...fresh.childNodes);
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  for (const [id, value] of chosen) Object.assign(document.getElementById(id) ?? {}, { value });
  for (const element of kept.map((id) => document.getElementById(id)).filter(Boolean)) {
    element[element.matches("details") ? "open" : "checked"] = true;
  }
  if (focused) {
    // Never a button of another row, which the next key might press.
    const candidates = [...region.querySelectorAll(FOCUSABLE)];
    const isSame = (other) => other && markOf(other) === mark;
    [candidates[place], ...candidates].find(isSame)?.focus({ preventScroll: true });
  }
  region.dispatchEvent(new Event("change", { bubbles: true }));
}

export async function refresh(pause = PAUSE) {
  clearTimeout(timer);
  const reply = document.hidden ? undefined : await fetch(location.href).catch(() => null);
  if (reply?.redirected) return location.assign(reply.url);
  if (reply !== undefined) document.getElementById("offline").hidden = reply?.status < 500;
  if (reply?.ok) {
    const page = new DOMParser().parseFromString(await reply.text().catch(() => ""), "text/html");
    for (const region of regions()) {
      const fresh = page.getElementById(region.id);
      if (fresh && fresh.innerHTML !== drawn.get(region.id) && !isInUse(region)) {
        drawn.set(region.id, fresh.innerHTML);
        redraw(region, fresh);
      }
    }
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, pause);
}

if (regions().some((region) => region.id !== "tools")) timer = setTimeout(refresh, PAUSE);
