"use strict";
const byId = (id) => document.getElementById(id);
const test = JSON.parse(byId("test").textContent);
const players = [...document.querySelectorAll("audio")];
const buttons = [...byId("answers").children];
const storageKey = `afterword-listen-${test.trials[0][0]}`;
const HEARD = 0.9; // of a clip, before it can be judged

function shuffled(list) {
  const items = [...list];
  for (let i = items.length - 1; i > 0; i--) {
    const j = Math.floor(Math.random() * (i + 1));
    [items[i], items[j]] = [items[j], items[i]];
  }
  return items;
}

// A rater gets whole items, so that systems are compared on the same sentences by the same ears.
function newRater() {
  const items = [];
  for (let i = 0; i < test.trials.length; i += test.block) items.push(test.trials.slice(i, i + test.block));
  const order = shuffled(shuffled(items).flat().slice(0, test.most)).map(shuffled);
  const code = [...crypto.getRandomValues(new Uint8Array(5))].map((byte) => byte.toString(16).padStart(2, "0"));
  return { rater: `r${code.join("")}`, order, answers: [], saved: false };
}

// Some browsers give pages on disk no storage. The test still works in one sitting.
function recall() {
  try {
    return JSON.parse(localStorage.getItem(storageKey));
  } catch {
    return null;
  }
}

function remember() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {}
}

let state = recall();

function show() {
  const done = state && state.answers.length === state.order.length;
  byId("welcome").hidden = Boolean(state);
  byId("trial").hidden = !state || done;
  byId("done").hidden = !done;
  byId("tools").hidden = !state?.answers.length;
  byId("anew").hidden = !(done && state.saved);
  byId("save").classList.toggle("main", Boolean(done));
  players.forEach((player) => player.pause());
  if (!state || done) return;
  const at = state.answers.length;
  byId("count").textContent = `${at + 1} of ${state.order.length}`;
  byId("progress").value = at / state.order.length;
  players.forEach((player, i) => (player.src = `audio/${state.order[at][i]}.wav`));
  refresh();
  byId("question").focus();
  players[0].play().catch(() => {}); // a browser may wait for a click
}

function isHeard(player) {
  let seconds = 0;
  for (let i = 0; i < player.played.length; i++) seconds += player.played.end(i) - player.played.start(i);
  return player.readyState > 0 && seconds >= HEARD * player.duration;
}

function refresh() {
  const heard = players.every(isHeard);
  buttons.forEach((button) => (button.disabled = !heard));
  let hint = heard ? `Click, or press ${buttons.map((button) => button.dataset.key).join(", ")}.` : "Listen to the end first.";
  if (players.some((player) => player.error)) hint = "The recording cannot be played. Unpack the whole folder, with its audio.";
  if (byId("hint").textContent !== hint) byId("hint").textContent = hint;
}

function change(action) {
  action();
  remember();
  show();
}

function save() {
  const header = test.kind === "mos" ? "rater,clip,rating" : "rater,a,b,choice";
  const rows = state.answers.map((answer, i) => [state.rater, ...state.order[i], answer].join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([[header, ...rows, ""].join("\r\n")], { type: "text/csv" }));
  link.download = `ratings-${state.rater}.csv`;
  link.click();
  change(() => (state.saved = true));
}

players.forEach((player, i) => {
  for (const event of ["timeupdate", "ended", "error"]) player.addEventListener(event, refresh);
  player.addEventListener("play", () => players.forEach((other) => other !== player && other.pause()));
  player.addEventListener("ended", () => {
    const next = players[i + 1];
    if (next && !isHeard(next)) next.play().catch(() => {});
  });
});
for (const button of buttons) {
  button.addEventListener("click", () =>
    change(() => {
      state.answers.push(button.value);
      state.saved = false;
    }),
  );
}
document.addEventListener("keydown", (event) => {
  if (byId("trial").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  buttons.find((button) => button.dataset.key === event.key.toLowerCase())?.click();
});
byId("begin").addEventListener("click", () => change(() => (state = newRater())));
byId("back").addEventListener("click", () => change(() => state.answers.pop()));
byId("anew").addEventListener("click", () => change(() => (state = null)));
byId("save").addEventListener("click", save);
show();
