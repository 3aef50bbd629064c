// The alignment browser. Only one page of utterances is ever in the document.

const PAGE = 10;
const GROUPS = 1000; // of a column, to choose from
const COLUMNS = 100; // of a long recording, at a time
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}ー]\p{M}*/gu;

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const wordsOf = (text) => text.match(/\S+/g) ?? [];

// For each reference word, and for the end: the words inserted before it, and what replaced it.
function editsOf(system, row) {
  const edits = new Map();
  for (const edit of system.edits[row] ? system.edits[row].split(" ") : []) {
    const [, place, sign, word] = edit.match(/^(\d+)(.)(.*)$/s);
    if (!edits.has(+place)) edits.set(+place, { inserted: [] });
    if (sign === "+") edits.get(+place).inserted.push(word);
    else edits.get(+place).written = word;
  }
  return edits;
}

// Each column is the reference's cell, then each system's. A cell is its text and its class.
function columnsOf(reference, systems, row) {
  const words = wordsOf(reference);
  const edits = systems.map((system) => editsOf(system, row));
  const columns = [];
  for (let place = 0; place <= words.length; place++) {
    const here = edits.map((each) => each.get(place) ?? { inserted: [] });
    for (let k = 0; here.some((each) => k < each.inserted.length); k++) {
      columns.push([["", ""], ...here.map(({ inserted }) => (k < inserted.length ? [inserted[k], "ins"] : ["", ""]))]);
    }
    if (place === words.length) break;
    const cell = ({ written }) => (written === undefined ? [words[place], "same"] : [written, written ? "sub" : "del"]);
    columns.push([[words[place], ""], ...here.map(cell)]);
  }
  return columns;
}

const written = ([text, kind]) => (kind === "del" ? "—" : (kind === "ins" ? "+" : "") + text.replaceAll(document.body.dataset.skipped, ""));

const referenceOf = (set, system, row) => system.references[row] ?? set.references[row];

function hypothesisOf(set, system, row) {
  const edits = editsOf(system, row);
  const words = [...wordsOf(referenceOf(set, system, row)), ""].map((word, place) => {
    const edit = edits.get(place);
    return edit ? [...edit.inserted, edit.written ?? word].join(" ") : word;
  });
  return wordsOf(words.join(" ")).join(" ");
}

const labelsOf = (set, row) => Object.entries(set.labels).map(([name, values]) => `${name}: ${values[row]}`);

// What was typed, as units: just so, and as the normalizer would have written it.
function queriesOf(set, typed) {
  set.respelled ??= new Map(set.spellings);
  const bare = (word) => word.replaceAll("’", "'").replace(/^\p{P}+|\p{P}+$/gu, "");
  const scored = wordsOf(typed).map((word) => set.respelled.get(bare(word)) ?? bare(word).replace(/\p{Pd}/gu, " "));
  const spaced = (text) => (set.unspaced ? text.replace(set.unit === "character" ? /\S\p{M}*/gu : UNSPACED, " $& ") : text);
  return [...new Set([typed, scored.join(" ")].map((text) => wordsOf(spaced(text)).join(" ")))].filter(Boolean).map(wordsOf);
}

function matches(set, row, parts) {
  const query = parts.join(" ");
  set.searched ??= [];
  set.searched[row] ??= wordsOf(set.references[row]).join(" ").toLowerCase();
  const known = set.searched[row];
  if (known.includes(query)) return true;
  return set.systems.some((system) => {
    const edits = (system.edits[row] + (system.references[row] ?? "")).toLowerCase();
    const isPossible = edits && parts.every((part) => known.includes(part) || edits.includes(part));
    return isPossible && hypothesisOf(set, system, row).toLowerCase().includes(query);
  });
}

function startBrowser(sets) {
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = "bold 13px ui-monospace, monospace";
  const space = ruler.measureText("0").width;
  let set, rows, queries, page;

  const errors = (row) => set.systems[byId("system").value].errors[row];
  const change = (row) => errors(row) - set.systems[0].errors[row];
  const differ = (row) => set.systems.some((system) => system.edits[row] !== set.systems[0].edits[row]);
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const highest = (key) => (a, b) => key(b) - key(a);
  const filters = { "All utterances": () => true, "With errors": errors, "Without errors": (row) => !errors(row) };
  const pairFilters = {
    "Systems differ": differ,
    "Better than the first": (row) => change(row) < 0,
    "Worse than the first": (row) => change(row) > 0,
  };
  const sorts = {
    "Most errors": highest(errors),
    "Highest error rate": highest((row) => errors(row) / Math.max(1, set.words[row])),
    Longest: highest((row) => set.words[row]),
    Id: (a, b) => byName(set.ids[a], set.ids[b]),
    "Order in the file": (a, b) => a - b,
  };
  const pairSorts = { "Largest gain": highest((row) => -change(row)), "Largest loss": highest(change) };

  function offer(id, names, numbered) {
    const select = byId(id);
    const chosen = select.value;
    select.replaceChildren(...names.map((name, i) => make("option", { value: numbered ? i : name }, name)));
    if (chosen && [...select.options].some((option) => option.value === chosen)) select.value = chosen;
    else if (id === "system") select.value = names.length - 1;
    select.parentElement.hidden = names.length < 2;
  }

  function chooseSet() {
    set = sets[byId("set").value];
    const groups = Object.entries(set.labels).flatMap(([name, values]) =>
      [...new Set(values)].sort(byName).slice(0, GROUPS).map((value) => `${name}: ${value}`),
    );
    offer("group", ["All", ...groups]);
    offer("system", set.systems.map((system) => system.name), true);
    chooseSystem();
  }

  function chooseSystem() {
    const isPaired = byId("system").value > 0;
    offer("filter", Object.keys({ ...filters, ...(isPaired && pairFilters) }));
    offer("sort", Object.keys({ ...sorts, ...(isPaired && pairSorts) }));
    select();
  }

  function select() {
    const typed = byId("search").value.normalize().toLowerCase().trim();
    const group = byId("group").value;
    queries = queriesOf(set, typed);
    const isFound = (row) =>
      set.ids[row].toLowerCase().includes(typed) || queries.some((parts) => matches(set, row, parts));
    const isInGroup = (row) => group === "All" || labelsOf(set, row).includes(group);
    const isWanted = { ...filters, ...pairFilters }[byId("filter").value];
    rows = [...set.ids.keys()].filter((row) => isWanted(row) && isInGroup(row) && (!typed || isFound(row)));
    rows.sort({ ...sorts, ...pairSorts }[byId("sort").value]);
    page = 0;
    show();
  }

  function show() {
    const shown = rows.slice(page * PAGE, (page + 1) * PAGE);
    const range = `${(page * PAGE + 1).toLocaleString("en")} to ${(page * PAGE + shown.length).toLocaleString("en")}`;
    const held = ` This report holds the ${set.ids.length.toLocaleString("en")} of ${counted(set.total, "utterance")} with the most errors.`;
    const found = shown.length ? `${range} of ${counted(rows.length, "utterance")}.` : "No utterance matches. The text is searched as it was scored, after normalizing.";
    byId("count").textContent = found + (set.ids.length < set.total ? held : "");
    byId("rows").replaceChildren(...shown.map(card));
    byId("previous").setAttribute("aria-disabled", page === 0);
    byId("next").setAttribute("aria-disabled", (page + 1) * PAGE >= rows.length);
  }

  function card(row) {
    const made = set.systems.map((system) => system.errors[row].toLocaleString("en")).join(" / ");
    const facts = [`${made} ${made === "1" ? "error" : "errors"} in ${counted(set.words[row], set.unit)}`, ...labelsOf(set, row)];
    const head = make("div", {}, make("h3", {}, set.ids[row]), ...facts.map((fact) => make("bdi", { class: "note" }, fact)));
    if (set.audio[row]) {
      const audio = make("audio", { controls: "", preload: "none", src: set.audio[row], "aria-label": `Play ${set.ids[row]}` });
      audio.addEventListener("error", () => audio.replaceWith(make("span", { class: "note" }, "The audio has moved, or this browser cannot play it.")));
      // A browser keeps to a segment only the first time that it plays.
      const [start = 0, end = Infinity] = set.audio[row].split("#t=")[1]?.split(",").map(Number) ?? [];
      audio.addEventListener("timeupdate", () => audio.currentTime >= end && audio.pause());
      audio.addEventListener("play", () => {
        if (audio.currentTime < start || audio.currentTime >= end) audio.currentTime = start;
        document.querySelectorAll("audio").forEach((other) => other !== audio && other.pause());
      });
      head.append(audio);
    }
    const references = new Set(set.systems.map((system) => referenceOf(set, system, row)));
    const sharing = (reference) => set.systems.filter((system) => referenceOf(set, system, row) === reference);
    return make("article", {}, head, ...[...references].map((reference) => alignment(reference, sharing(reference), row)));
  }

  function alignment(reference, systems, row) {
    const columns = columnsOf(reference, systems, row);
    const names = ["reference", ...systems.map((system) => system.name)];
    const lastParts = names.map((name) => name.split("/").pop() || name);
    const labels = new Set(lastParts).size === names.length ? lastParts : names;
    const found = new Map(); // cell -> the column where its match starts
    for (const [line, parts] of names.flatMap((_, line) => queries.map((parts) => [line, parts]))) {
      const filled = [...columns.keys()].filter((i) => columns[i][line][0]);
      filled.forEach((first, n) => {
        const cells = parts.map((_, k) => columns[filled[n + k]]?.[line]);
        if (cells.every((cell, k) => cell?.[0].toLowerCase().includes(parts[k]))) cells.forEach((cell) => found.set(cell, first));
      });
    }
    const hits = [...new Set(found.values())].sort((a, b) => a - b);
    const direction = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Thaana}\p{sc=Syriac}]/u.test(reference) ? "rtl" : "ltr";
    const room = byId("rows").clientWidth - 32 - space * (innerWidth > 704 ? 22 : 8);
    const box = make("div", { tabindex: -1 });

    function table(line) {
      const cell = (each) => make("td", { class: each[1] + (found.has(each) ? " found" : "") }, written(each));
      const tableRows = names.map((name, i) =>
        make("tr", {}, make("th", { scope: "row", title: name }, labels[i]), ...line.map((column) => cell(column[i]))),
      );
      return make("table", { class: "words", dir: direction }, ...tableRows);
    }

    function showFrom(first) {
      const lines = [[]];
      let used = 0;
      for (const column of columns.slice(first, first + COLUMNS)) {
        const width = space + Math.max(...column.map((each) => ruler.measureText(written(each)).width));
        if (used && used + width > room) {
          lines.push([]);
          used = 0;
        }
        lines.at(-1).push(column);
        used += width;
      }
      const step = (name, to) => {
        const button = make("button", { type: "button" }, name);
        button.addEventListener("click", () => {
          showFrom(to);
          box.focus();
        });
        return button;
      };
      const steps = [];
      if (first > 0) steps.push(step("Earlier", Math.max(0, first - COLUMNS)), " ");
      if (first + COLUMNS < columns.length) steps.push(step("Later", first + COLUMNS), " ");
      const ahead = hits.filter((hit) => hit >= first + COLUMNS);
      if (ahead.length) steps.push(step(`Next match (${ahead.length} more)`, ahead[0] - 20), " ");
      const place = `${Math.round((100 * first) / columns.length)}% of the way through`;
      box.replaceChildren(...lines.map(table), ...(steps.length ? [make("p", { class: "note" }, ...steps, place)] : []));
    }

    showFrom(hits[0] >= COLUMNS ? hits[0] - 20 : 0);
    return box;
  }

  function afterPause(action) {
    let timer;
    return () => {
      clearTimeout(timer);
      timer = setTimeout(action, 150);
    };
  }

  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    byId(id).addEventListener("click", () => {
      if (byId(id).getAttribute("aria-disabled") === "true") return;
      page += step;
      show();
      byId("count").focus();
    });
  }
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  byId("search").addEventListener("input", afterPause(select));
  for (const id of ["group", "filter", "sort"]) byId(id).addEventListener("change", select);
  byId("system").addEventListener("change", chooseSystem);
  byId("set").addEventListener("change", chooseSet);
  let width = innerWidth;
  addEventListener("resize", afterPause(() => width !== (width = innerWidth) && show()));
  offer("set", sets.map((each) => each.name), true);
  chooseSet();
}

if (byId("alignment-data")) {
  byId("count").textContent = "Loading…";
  unpack(byId("alignment-data").textContent)
    .then(startBrowser)
    .catch((error) => (byId("count").textContent = `The alignments cannot be shown: ${error.message}`));
}
