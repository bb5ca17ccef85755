// Makes elements. Strings among their children stay text.

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function icon(name) {
  const made = document.querySelector("svg.icon").cloneNode(true);
  made.firstChild.setAttribute("href", `#i-${name}`);
  return made;
}

export const state = (tone, shape, words) => element("span", `state ${tone}`, icon(shape), words);
