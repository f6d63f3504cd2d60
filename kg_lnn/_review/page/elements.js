"use strict";
// Builds the page's elements. Names reach it only as text nodes and attribute values, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}
const html = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
const note = (...children) => html("p", { class: "note" }, ...children);
const fixed = (value) => (value === null ? "–" : value.toFixed(2));
const whole = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const relationName = (index) => data.relations[index].name;

function notify(...children) {
  const close = html("button", { "aria-label": "Dismiss", click: () => byId("notice").replaceChildren() }, "×");
  byId("notice").replaceChildren(html("div", {}, ...children), close);
}
