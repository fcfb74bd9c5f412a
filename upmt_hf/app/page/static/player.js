// The one player. The server streams a sound from any moment, so seeking and switching both ask for a new stream.
// Positions are quarter notes, which the takes and the original share even at different tempos.

const LEAD_IN = 0.1; // seconds before a line
const RING_OUT = 0.1; // seconds after it
const KEY_STEP = 4; // quarter notes for an arrow key

const $ = (id) => document.getElementById(id);

function interpolate(x, from, to) {
  const after = from.findIndex((value) => value > x);
  if (after <= 0) return to.at(after);
  const share = (x - from[after - 1]) / (from[after] - from[after - 1]);
  return to[after - 1] + share * (to[after] - to[after - 1]);
}

const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export class Player {
  #audio = $("audio");
  #playing = null; // { sound, clock, start, end }: only a take and the original have a clock
  #resting = 0; // the position while neither of those plays
  #isSeeking = false;
  started = Promise.resolve(); // settles once the latest sound plays, or will not
  version = "current"; // the id of the button of what the big player plays: that, or "original"

  /** `explain` gets the address of a sound that failed. */
  constructor(explain) {
    this.#audio.addEventListener("timeupdate", () => this.paint());
    this.#audio.addEventListener("ended", () => {
      const reachedTheEnd = this.isPlayingSong && this.#playing.end === undefined;
      this.stop();
      if (reachedTheEnd) this.seek(0);
    });
    this.#audio.addEventListener("error", () => {
      if (this.#playing) explain(this.#audio.src);
      this.stop();
    });
  }

  get isPlayingSong() {
    return Boolean(this.#playing?.clock);
  }

  get position() {
    if (!this.isPlayingSong) return this.#resting;
    const { clock, start } = this.#playing;
    return interpolate(start + this.#audio.currentTime, clock.seconds, clock.quarters);
  }

  /** Play the chosen version from a position, to another or to its end. */
  playSong(from = this.position, to) {
    const button = $(this.version);
    if (!button) return;
    const clock = JSON.parse(button.dataset.clock);
    const seconds = (position) => interpolate(position, clock.quarters, clock.seconds);
    const start = from < clock.quarters.at(-1) ? Math.max(seconds(from) - (to === undefined ? 0 : LEAD_IN), 0) : 0;
    const query = `?start=${start.toFixed(3)}${to === undefined ? "" : `&end=${(seconds(to) + RING_OUT).toFixed(3)}`}`;
    this.#play({ sound: button.dataset.sound, clock, start, end: to }, query);
  }

  toggleSong() {
    if (this.isPlayingSong) this.stop();
    else this.playSong();
  }

  /** Play or stop what a button offers: a sound of its own, or a stretch of the song. */
  toggle(button) {
    const { sound, start, end } = button.dataset;
    if (this.#isSounding(button)) this.stop();
    else if (sound) this.#play({ sound }, "");
    else this.playSong(Number(start), end && Number(end));
  }

  /** Show a position that is being dragged, without going there yet. */
  preview() {
    this.#isSeeking = true;
  }

  seek(position) {
    this.#isSeeking = false;
    this.#resting = Math.max(position, 0);
    if (this.isPlayingSong) this.playSong(this.#resting);
    this.paint();
  }

  step(direction) {
    this.seek(this.position + direction * KEY_STEP);
  }

  stop() {
    this.#resting = this.position;
    this.#playing = null;
    this.#audio.removeAttribute("src"); // which ends the stream too
    this.#audio.load();
    this.paint();
  }

  /** After the page has changed: what is no longer on it falls silent. */
  check() {
    const offered = [...document.querySelectorAll("[data-sound]")].map((button) => button.dataset.sound);
    if (this.#playing && !offered.includes(this.#playing.sound)) this.stop();
    else this.paint();
  }

  paint() {
    for (const button of document.querySelectorAll(".play")) press(button, this.#isSounding(button));
    const chosen = $(this.version);
    if (!chosen) return;
    const { position } = this;
    const { quarters, seconds } = this.#playing?.clock ?? JSON.parse(chosen.dataset.clock);
    for (const button of document.querySelectorAll(".version")) press(button, button === chosen);
    for (const button of document.querySelectorAll(".line .play")) {
      const isNow = this.isPlayingSong && position >= button.dataset.start && position < button.dataset.end;
      button.closest(".line").classList.toggle("now", isNow);
    }
    $("take").classList.toggle("comparing", this.version === "original");
    $("time").textContent = `${minutes(interpolate(position, quarters, seconds))} / ${minutes(seconds.at(-1))}`;
    $("position").ariaValueText = $("time").textContent;
    if (!this.#isSeeking) $("position").value = position;
  }

  #isSounding(button) {
    if (button.id === "toggle") return this.isPlayingSong;
    if (button.dataset.end) return this.#playing?.end === Number(button.dataset.end);
    return Boolean(button.dataset.sound) && !this.isPlayingSong && this.#playing?.sound === button.dataset.sound;
  }

  #play(playing, query) {
    this.#resting = this.position;
    this.#playing = playing;
    this.#audio.src = playing.sound + query;
    this.started = this.#audio.play().catch((error) => error.name === "NotAllowedError" && this.stop());
    this.paint();
  }
}

function press(button, isPressed) {
  if (button.ariaPressed !== String(isPressed)) button.ariaPressed = isPressed;
}
