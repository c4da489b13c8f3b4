// Builds elements. Whatever is not a node becomes text, so nothing that a user wrote is ever read as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export const button = (text, onclick, className = "") => element("button", { type: "button", className, onclick }, text);

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
