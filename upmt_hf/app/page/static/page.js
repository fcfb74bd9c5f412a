// Turns what the visitor does into commands, and shows the server's answer. The state is the server's alone.

import { morph } from "./morph.js";
import { Player } from "./player.js";
import { record } from "./recorder.js";
import { Server } from "./server.js";

const PICTURE_RETRY_MS = 600;
const HEARD_AT_ONCE = ["rewrite", "controls", "take", "line"];

const $ = (id) => document.getElementById(id);
const tell = (text) => ($("status").textContent = text);
const desk = $("desk");
const player = new Player(explainSilence);
const server = new Server({ draw, tell });
let editing = null; // the field whose new value has not been sent yet

function draw(html, commands) {
  const before = { song: $("original")?.dataset.sound, wasPlaying: player.isPlayingSong };
  if (html) {
    const wanted = Object.assign(document.createElement("template"), { innerHTML: html });
    morph(desk, wanted.content, (field) => field === editing || field.form?.id === "hub");
  }
  showStrength();
  const last = commands.findLast(({ name }) => name !== "look");
  if ($("current") && last && (HEARD_AT_ONCE.includes(last.name) || (last.name === "undo" && before.wasPlaying))) {
    player.version = "current";
    if (last.name === "line") playLine(last.fields.line);
    else player.playSong($("original").dataset.sound === before.song ? player.position : 0);
  }
  player.check();
  const problem = last?.name === "line" && $("result-notes").textContent;
  if (problem) tell(problem); // its note may lie far above the line
  if (commands.some(({ name }) => name === "rewrite")) $("controls").scrollIntoView({ behavior: "smooth" });
  pictures.disconnect();
  // The sound gets the server first.
  player.started.then(() => {
    for (const box of desk.querySelectorAll("[data-picture]:empty, [data-fragment]:empty")) pictures.observe(box);
  });
}

function playLine(index) {
  const { start, end } = $("lines").children[index].querySelector(".play").dataset;
  player.playSong(Number(start), Number(end));
}

/** While the controls differ from what made the take, it is dimmed and silent. */
function markStale() {
  const isStale = server.isBusy || $("strength")?.value !== String(Number($("strength")?.defaultValue));
  desk.ariaBusy = isStale;
}

function showStrength() {
  if ($("strength")) desk.querySelector("output").value = $("strength").value;
  markStale();
}

function send(name, fields) {
  server.send(name, fields);
  markStale();
}

function upload(command, files) {
  const taken = command === "add-favorite" ? [...files] : [...files].slice(0, 1);
  taken.forEach((file, index) => {
    const content = file.size > document.body.dataset.uploadBytes ? { too_large: file.name } : { file };
    send(command, index ? { ...content, more: true } : content);
  });
}

function controlValue(field) {
  if (field.type !== "checkbox") return field.value === "" ? null : field.value;
  if (!field.hasAttribute("value")) return field.checked;
  return [...desk.querySelectorAll(`[name=${field.name}]:checked`)].map((box) => box.value);
}

async function download(id) {
  await server.idle();
  const link = $(id); // as it is now, and not as it was at the click
  if (!link) return;
  const name = link.download;
  tell(`Preparing ${name}…`);
  const answer = await fetch(link.href).catch(() => null);
  if (!answer?.ok) return tell(await refusal(answer));
  const href = URL.createObjectURL(await answer.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  tell("");
}

async function refusal(answer) {
  if (!answer) return "No connection. Try again in a moment.";
  return (await answer.json().catch(() => null))?.detail ?? "The server could not do that.";
}

async function explainSilence(address) {
  const answer = await fetch(address).catch(() => null);
  tell(answer?.ok ? "The sound stopped. Press play to go on." : await refusal(answer));
  if (answer?.ok) answer.body.cancel();
}

async function sing(command) {
  player.stop();
  try {
    const file = await record($("recorder"));
    if (file) upload(command, [file]);
  } catch {
    tell("The microphone cannot be used. Allow it for this page, or drop a recording instead.");
  }
}

/** The Hub may be slow, so it is asked beside the other commands. The token leaves its box at once. */
async function askHub(form, command) {
  const body = new FormData(form);
  form.token.value = "";
  $("profile-notes").textContent = "Waiting for the Hub…";
  await server.idle();
  const answer = await fetch(`${server.address}/hub/${command}`, { method: "POST", body }).catch(() => null);
  if (answer) send("look");
  else $("profile-notes").textContent = "No connection, so it is not known whether that worked.";
}

// Pictures and tables are made as they come into view.
const pictures = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && fill(target)),
  { rootMargin: "200px" },
);

async function fill(box) {
  pictures.unobserve(box);
  const address = () => box.dataset.picture ?? box.dataset.fragment;
  const asked = address();
  const answer = await fetch(asked).catch(() => null);
  const content = await (answer?.ok ? answer[box.dataset.picture ? "blob" : "text"]() : refusal(answer));
  if (address() !== asked) return;
  if (!answer) setTimeout(() => pictures.observe(box), PICTURE_RETRY_MS);
  else if (!answer.ok) box.textContent = content;
  else if (box.dataset.fragment) box.innerHTML = content;
  else {
    const image = Object.assign(new Image(), { src: URL.createObjectURL(content), alt: box.dataset.alt });
    image.addEventListener("load", () => URL.revokeObjectURL(image.src));
    box.replaceChildren(image);
  }
}

desk.addEventListener("click", (event) => {
  const target = event.target.closest("button, a[download]");
  if (!target) return;
  const { command, ...fields } = target.dataset;
  tell("");
  if (target.download) {
    event.preventDefault();
    download(target.id);
  } else if (command) {
    const library = target.closest(".library");
    library?.removeAttribute("open");
    library?.querySelector("summary").focus();
    send(command, fields);
  } else if (fields.record) sing(fields.record);
  else if (target.id === "toggle") player.toggleSong();
  else if (fields.clock) {
    player.version = target.id;
    player.playSong();
  } else if (fields.sound || fields.start) player.toggle(target);
});

desk.addEventListener("input", ({ target }) => {
  editing = target;
  if (target.id === "position") player.preview();
  if (target.id === "strength") {
    if (player.isPlayingSong) player.stop();
    showStrength();
  }
});

desk.addEventListener("focusout", () => (editing = null));

desk.addEventListener("change", ({ target }) => {
  const { command, ...fields } = target.dataset;
  editing = null;
  if (target.id === "position") player.seek(Number(target.value));
  else if (target.type === "file") {
    upload(command, target.files);
    target.value = "";
  } else if (command) send(command, { ...fields, [target.name]: target.value });
  else if (target.form?.id === "controls") {
    if (player.isPlayingSong) player.stop();
    server.sendControls({ [target.name]: controlValue(target) });
    markStale();
  }
});

desk.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "hub") askHub(event.target, event.submitter.value);
});

desk.addEventListener("keydown", (event) => {
  const library = event.target.closest(".library");
  const direction = event.target.id === "position" && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape" && library) {
    library.open = false;
    library.querySelector("summary").focus();
  } else if (direction) {
    event.preventDefault();
    player.step(direction);
  }
});

// A file that misses its box must not replace the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const box = event.target.closest?.("[data-drop]");
    box?.classList.toggle("over", type === "dragover");
    if (box && type === "drop") upload(box.dataset.drop, event.dataTransfer.files);
  });
}

$("status").addEventListener("click", () => tell(""));
send("look");
