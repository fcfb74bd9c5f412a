// The line to the server. Commands go one at a time and in order, and wait out a break in the connection.

const RETRY_MS = 500;
const PROGRESS_MS = 400;
const GONE = 410;
const NOT_NOW = [502, 503, 504];

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const tab = Math.random().toString(36).slice(2);
let commandsSent = 0;

export class Server {
  #waiting = [];
  #draining = null;
  #visit = remembered();

  /** `draw` gets the HTML once no command waits, with the commands that led to it. `tell` gets a status, or "". */
  constructor({ draw, tell }) {
    Object.assign(this, { draw, tell });
  }

  get address() {
    return `visits/${this.#visit}`;
  }

  get isBusy() {
    return this.#draining !== null;
  }

  /** Resolves once the page shows all that was sent. */
  async idle() {
    while (this.#draining) await this.#draining;
  }

  send(name, fields = {}) {
    this.#waiting.push({ name, fields });
    this.#draining ??= this.#drain();
  }

  /** Changes of the controls that are still waiting go as one. */
  sendControls(changes) {
    const last = this.#waiting.at(-1);
    const earlier = last?.name === "controls" ? JSON.parse(this.#waiting.pop().fields.changes) : {};
    this.send("controls", { changes: JSON.stringify({ ...earlier, ...changes }) });
  }

  async #drain() {
    const done = [];
    const watching = setInterval(() => this.#showProgress(), PROGRESS_MS);
    let html;
    this.trouble = "";
    while (this.#waiting.length) {
      done.push(this.#waiting.shift());
      html = (await this.#post(done.at(-1))) ?? html;
    }
    clearInterval(watching);
    this.#draining = null;
    this.tell(this.trouble);
    this.draw(html, done);
  }

  async #post({ name, fields }) {
    const body = new FormData();
    const id = `${tab}-${++commandsSent}`; // the server carries out a repeated command once
    for (const [field, value] of Object.entries({ ...fields, id })) body.append(field, value);
    for (;;) {
      try {
        this.#visit ??= await begin();
        const answer = await fetch(`${this.address}/${name}`, { method: "POST", body });
        if (answer.ok) return await answer.text();
        if (answer.status === GONE) {
          this.#visit = null;
          this.#waiting = [];
          if (name !== "look") this.trouble = "This page was idle for a long time, so its songs were deleted.";
          return this.#post({ name: "look", fields: {} });
        }
        if (!NOT_NOW.includes(answer.status)) {
          this.trouble = "The server could not do that.";
          return name === "look" ? undefined : this.#post({ name: "look", fields: {} });
        }
      } catch {
        this.tell("No connection. Nothing is lost, and this carries on by itself.");
      }
      await pause(RETRY_MS);
    }
  }

  async #showProgress() {
    const answer = await fetch(`${this.address}/progress`).catch(() => null);
    if (!answer?.ok) return;
    const [doing, share] = await answer.json();
    if (this.isBusy) this.tell(`${doing || "Working"}…${share ? ` ${Math.round(100 * share)}%` : ""}`);
  }
}

// The visit's name outlasts a reload. A browser may deny storage to a page inside another, such as a Space.
function remembered(name) {
  try {
    if (name) sessionStorage.visit = name;
    return sessionStorage.visit;
  } catch {
    return name;
  }
}

async function begin() {
  const answer = await fetch("visits", { method: "POST" });
  if (!answer.ok) throw new Error(answer.statusText);
  return remembered(await answer.text());
}
