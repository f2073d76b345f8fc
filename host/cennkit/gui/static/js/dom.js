// Reaching and making elements. Text only ever enters the page as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that a screen reader does not repeat it with every frame. */
export function say(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const chosen = (group) => document.querySelector(`[name="${group}"]:checked`).value;

export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const signed = (number, digits) => number.toFixed(digits).replace("-", "−");
