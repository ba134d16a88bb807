"use strict";
// Whatever comes from a note or a label enters the page through textContent only.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(document.querySelector("script.model").textContent);
const notes = [...document.querySelectorAll("script.note")].map((s) => JSON.parse(s.textContent));
const HINT = "Point at a word, or use the left and right arrows in the note, to see its scores.";
let note, code, words, current;

function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function showNote(index) {
  note = notes[index];
  words = [];
  const text = document.createDocumentFragment();
  note.pieces.forEach((piece, place) => {
    if (place % 2) {
      const word = element("span", "word", piece);
      const number = words.push(word) - 1;
      word.addEventListener("mouseenter", () => pointAt(number));
      text.append(word);
    } else {
      const unread = note.truncated && place === note.pieces.length - 1;
      text.append(unread ? element("span", "unread", piece) : piece);
    }
  });
  byId("text").replaceChildren(text);
  byId("list").replaceChildren(...note.codes.map(codeRow));
  showCode(note.codes[0]);
}

function codeRow(entry, rank) {
  const radio = Object.assign(element("input", ""), { type: "radio", name: "code", checked: !rank });
  radio.addEventListener("change", () => showCode(entry));
  const row = element("label", entry.assigned ? "assigned" : "");
  row.append(
    radio,
    element("span", "code", entry.code),
    element("span", "probability", percent(entry.probability)),
    element("span", "title", entry.title),
  );
  return row;
}

function showCode(entry) {
  code = entry;
  const buttons = code.phrases.map(([first, , text]) => {
    const button = element("button", "", text);
    button.addEventListener("click", () => goTo(first));
    return button;
  });
  const label = buttons.length ? "Key phrases" : "The model found no word in this note.";
  byId("phrases").replaceChildren(label, ...buttons);
  const [first, end] = code.phrases[0] ?? [0, 0];
  words.forEach((word, number) => {
    word.classList.toggle("key", first <= number && number < end);
    word.title = scores(number);
  });
  words[first]?.scrollIntoView({ block: "center" });
  pointAt(-1);
  shade();
}

// Attention is shaded from zero, and energy from the note's median.
function shade() {
  const scale = document.querySelector("#scale :checked").value;
  const sorted = Float64Array.from(code[scale]).sort();
  const low = scale === "energy" ? sorted[sorted.length >> 1] : 0;
  const span = sorted.at(-1) - low || 1;
  words.forEach((word, number) => {
    word.style.setProperty("--level", Math.max(0, (code[scale][number] - low) / span).toFixed(2));
  });
}

function scores(number) {
  const heads = note.heads > 1 ? ` (mean of ${note.heads} heads)` : "";
  const energy = code.energy[number].toFixed(2);
  return `energy ${energy}, attention ${code.attention[number].toFixed(4)}${heads}`;
}

function pointAt(number) {
  document.querySelector(".current")?.classList.remove("current");
  current = number;
  words[number]?.classList.add("current");
  byId("readout").textContent =
    number < 0 ? HINT : `“${words[number].textContent}” for ${code.code}: ${scores(number)}`;
}

function goTo(number) {
  if (!words.length) return;
  pointAt(Math.min(Math.max(number, 0), words.length - 1));
  words[current].scrollIntoView({ block: "nearest" });
  byId("text").focus({ preventScroll: true });
}

byId("text").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  goTo(current < 0 ? (code.phrases[0]?.[0] ?? 0) : current + step);
});
byId("scale").addEventListener("change", shade);
byId("notes").addEventListener("change", (event) => showNote(event.target.selectedIndex));
notes.forEach(({ id }) => byId("notes").append(element("option", "", id)));
byId("about").textContent =
  `${model.model}${model.synthetic ? ", trained on synthetic notes" : ""}. ` +
  `Codes are assigned from ${percent(model.threshold)}.`;
showNote(0);
