// Requests to the server.

const PATIENCE_MS = 3000; // How long an answer that no longer counts may hold up the next question.

/** The server's answer to a bad value or a job that has no result. */
export class Refusal extends Error {
  constructor(status, { error, fields }) {
    super(error);
    Object.assign(this, { status, fields, blamesFields: Object.keys(fields).length > 0 });
  }
}

export async function send(path, body, signal) {
  const response = await fetch(`api/${path}`, body && { method: "POST", body, signal }).catch(
    () => {
      throw new Error("The server does not answer. Start `cennkit gui` again.");
    },
  );
  if (!response.ok) throw new Refusal(response.status, await response.json());
  return response;
}

export const ask = async (path, value, signal) =>
  (await send(path, JSON.stringify(value), signal)).json();

export function pack(cells) {
  const bytes = new Uint8Array(cells.buffer);
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    text += String.fromCharCode.apply(null, bytes.subarray(at, at + 8192));
  }
  return btoa(text);
}

export function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Float32Array(bytes.buffer);
}

/** Asks one question at a time, and only the newest, so that slow answers never pile up. */
export class Latest {
  #waiting = null;
  #asking = false;

  /** `answered` gets the answer, or null and the error. */
  constructor(path, answered) {
    Object.assign(this, { path, answered });
  }

  async ask(question) {
    this.#waiting = question;
    if (this.#asking) return;
    this.#asking = true;
    let outcome;
    while (this.#waiting) {
      const asked = this.#waiting;
      const request = new AbortController();
      const watch = setInterval(() => this.#waiting !== asked && request.abort(), PATIENCE_MS);
      outcome = await ask(this.path, asked, request.signal).then(
        (answer) => [answer],
        (error) => [null, error],
      );
      clearInterval(watch);
      if (this.#waiting === asked) break;
    }
    this.#asking = false;
    if (this.#waiting) this.answered(...outcome);
  }

  /** The answer that is on its way no longer counts. */
  cancel() {
    this.#waiting = null;
  }
}
