// Sliders that rank n-best lists again. A text's total moves by each weight's change times its part.

function startSweep({ weights: inUse, curve, measure, words, lists }) {
  const names = Object.keys(inUse);
  const weights = { ...inUse };
  const samples = lists.filter((list) => list.edits);
  const percent = (rate) => `${(100 * rate).toFixed(2)}%`;
  let shown = 3;

  function totalsOf(list, chosen) {
    const totals = [...list.totals];
    names.forEach((name, k) => {
      const change = chosen[name] - inUse[name];
      if (change) list.parts[k].forEach((part, i) => (totals[i] += change * part));
    });
    return totals;
  }

  function rateAt(chosen) {
    let errors = 0;
    for (const list of lists) {
      const totals = totalsOf(list, chosen);
      errors += list.errors[totals.indexOf(Math.max(...totals))];
    }
    return errors / words;
  }

  function rangeOf(name) {
    const reach = Math.ceil(2 * Math.max(2 * Math.abs(inUse[name]), ["length", "unknown_word"].includes(name) ? 4 : 1)) / 2;
    const isSigned = ["length", "first_lm"].includes(name) || name.startsWith("unknown") || inUse[name] < 0;
    return [isSigned ? -reach : 0, reach];
  }

  function drawCurve() {
    const [low, high] = rangeOf(curve);
    const xs = [...Array(41).keys()].map((i) => low + ((high - low) * i) / 40);
    const points = [...xs, weights[curve]].sort((a, b) => a - b).map((x) => [x, rateAt({ ...weights, [curve]: x })]);
    const rates = points.map(([, rate]) => rate);
    const span = Math.max(...rates) - Math.min(...rates) || 0.01;
    const power = 10 ** Math.floor(Math.log10(span / 5));
    const step = power * [1, 2, 5, 10].find((k) => k * power * 5 >= span * 0.999);
    const first = Math.floor(Math.min(...rates) / step);
    const last = Math.max(first + 1, Math.ceil(Math.max(...rates) / step));
    const across = (x) => 58 + (562 * (x - low)) / (high - low);
    const up = (rate) => 270 - (258 * (rate / step - first)) / (last - first);
    const text = (x, y, anchor, label) => make("text", { x, y, "text-anchor": anchor }, label);
    const drawn = [];
    for (let k = first; k <= last; k++) {
      drawn.push(make("path", { class: "grid", d: `M58 ${up(k * step)}H620` }));
      drawn.push(text(52, up(k * step) + 4, "end", `${+(100 * k * step).toFixed(4)}%`));
    }
    for (const x of xs.filter((_, i) => i % 8 === 0)) drawn.push(text(across(x), 288, "middle", `${+x.toFixed(2)}`));
    byId("sweep-curve").replaceChildren(
      ...drawn,
      text(339, 310, "middle", `${curve} weight; the dashed line is the one in use`),
      make("text", { transform: "translate(12 141) rotate(-90)", "text-anchor": "middle" }, measure),
      make("path", { class: "guide", d: `M${across(inUse[curve])} 12V270` }),
      make("polyline", { points: points.map(([x, rate]) => `${across(x)},${up(rate)}`).join(" ") }),
      make("circle", { class: "s1", cx: across(weights[curve]), cy: up(rateAt(weights)), r: 6 }),
    );
  }

  function listCard(list) {
    const totals = totalsOf(list, weights);
    const order = [...totals.keys()].sort((a, b) => totals[b] - totals[a]).slice(0, 4);
    const marked = (i) =>
      columnsOf(list.references[i], [list], i).flatMap(([, cell]) => [make("span", { class: cell[1] === "same" ? "" : cell[1] }, written(cell)), " "]);
    const row = (i, rank) =>
      make(
        "tr",
        { class: rank ? "" : "chosen" },
        make("td", { class: "number" }, rank ? (totals[i] - totals[order[0]]).toFixed(2) : "best"),
        make("td", { class: "number" }, counted(list.errors[i], "error")),
        make("td", { dir: "auto" }, ...marked(i)),
      );
    const truth = make("tr", {}, make("th", { colspan: 2, scope: "row" }, "reference"), make("td", { dir: "auto" }, written([list.references[0]])));
    return make("article", {}, make("div", {}, make("h3", {}, list.id)), make("table", {}, truth, ...order.map(row)));
  }

  const sliders = names.map((name) => {
    const [min, max] = rangeOf(name);
    const input = make("input", { type: "range", min, max, step: max > 2 ? 0.05 : 0.01, name });
    const value = make("span", { "aria-hidden": true });
    input.addEventListener("input", () => {
      weights[name] = +input.value;
      draw();
    });
    byId("sliders").append(make("label", {}, name, input, value));
    return { name, input, value };
  });

  function draw() {
    for (const { name, input, value } of sliders) {
      input.value = weights[name];
      value.textContent = weights[name].toFixed(2);
    }
    byId("sweep-rate").textContent = `${measure} ${percent(rateAt(weights))} (in use: ${percent(rateAt(inUse))})`;
    drawCurve();
    byId("sweep-lists").replaceChildren(...samples.slice(0, shown).map(listCard));
    byId("sweep-more").setAttribute("aria-disabled", shown >= samples.length);
  }

  byId("sweep-reset").addEventListener("click", () => {
    Object.assign(weights, inUse);
    draw();
  });
  byId("sweep-more").addEventListener("click", () => {
    shown += 3;
    draw();
  });
  draw();
}

if (byId("sweep-data")) startSweep(JSON.parse(byId("sweep-data").textContent));
