// The page's fields, which go to the server as they were typed, and the messages beside them.

import { $, element, sentence } from "./dom.js";

const all = () => [...document.querySelectorAll("[data-field]")];

export function readFields() {
  const text = (field) => (field.type === "checkbox" ? (field.checked ? "on" : "") : field.value);
  return Object.fromEntries(all().map((field) => [field.id, text(field)]));
}

export function writeFields(values) {
  for (const field of all().filter(({ id }) => id in values)) {
    field[field.type === "checkbox" ? "checked" : "value"] = values[field.id];
  }
}

/** Puts a message beside a control, or with none takes it away. */
export function complain(id, message) {
  const control = $(id);
  $(`${id}-message`)?.remove();
  control.ariaInvalid = message ? "true" : null;
  control.removeAttribute("aria-describedby");
  if (!message) return;
  const properties = { id: `${id}-message`, className: "message", role: "alert" };
  control.closest(".field").append(element("span", properties, sentence(message)));
  control.setAttribute("aria-describedby", properties.id);
}

export function complainOfFields(messages) {
  for (const { id } of all()) complain(id, messages[id]);
}
