const byId = (id) => document.getElementById(id);
const study = JSON.parse(byId("study").textContent, (key, value) => value ?? NaN);
const [verdict, caption] = [document.querySelector(".verdict"), byId("caption")];
const notes = element("ul", { className: "quiet", id: "unmet" });
const written = { verdict: [...verdict.children], caption: caption.textContent, notes: document.querySelector(".notes") };
const hidden = new Set();
let question;

function render() {
  const selection = select(study, question, hidden);
  const asWritten = question.given && !hidden.size;
  const paragraph = (text) => element("p", { className: text.startsWith("fair run ") ? "command" : "" }, text);
  verdict.replaceChildren(...(asWritten ? written.verdict : verdictLines(selection, question.floors).map(paragraph)));
  document.querySelector("tbody").replaceChildren(...selection.rows.map((row) => tableRow(row, selection.best)));
  const unchanged = written.caption.slice(written.caption.indexOf("Test figures"));
  caption.textContent = question.given ? written.caption : `Chosen and ranked on dev, by the rule and floors above. ${unchanged}`;
  notes.replaceChildren(...(question.given ? [] : noteLines(selection)).map((text) => element("li", {}, text)));
  written.notes?.classList.toggle("earlier", !question.given);
  for (const name of FIGURES) {
    byId(name).disabled = !(question.rule in MERITS);
    byId(`${name}-shown`).value = name in question.floors ? `${+(100 * question.floors[name]).toFixed(4)}%` : "no floor";
  }
  const split = byId("split").value;
  drawTradeoff(byId("tradeoff"), study, selection, question.floors, split);
  if (byId("swept").value) {
    const curve = curveOf(study.methods[byId("swept").value], question);
    drawStrength(byId("strength"), study, curve, selection.baseline, split);
  }
}

function restore() {
  question = { rule: study.rule, floors: { ...study.floors }, given: true };
  hidden.clear();
  for (const box of byId("methods").querySelectorAll("input")) box.checked = true;
  byId("rule").value = study.rule;
  for (const name of FIGURES) byId(name).value = name in study.floors ? 100 * study.floors[name] : byId(name).min;
  render();
}

for (const name of FIGURES) {
  const entries = study.methods.flatMap((m) => m.settings.flatMap((s) => s.seeds.flatMap((seed) => seed.entries)));
  const values = [...entries.map((entry) => entry.dev[name]), study.floors[name]].filter(Number.isFinite);
  const slider = byId(name);
  slider.min = Math.ceil(100 * values.reduce((a, b) => Math.min(a, b))) - 1; // This end stands for no floor.
  slider.max = Math.min(100, Math.floor(100 * values.reduce((a, b) => Math.max(a, b))) + 1);
  // The words above keep their height during a drag, so that the slider stays under the pointer.
  slider.onpointerdown = () => (verdict.style.height = `${verdict.offsetHeight}px`);
  slider.onpointerup = slider.onpointercancel = slider.onblur = () => (verdict.style.height = "");
  slider.oninput = () => {
    question.given = false;
    if (slider.value === slider.min) delete question.floors[name];
    else question.floors[name] = slider.valueAsNumber / 100;
    render();
  };
}

if (!(study.rule in MERITS)) byId("rule").append(new Option(`the rule ${study.rule}`, study.rule));
byId("rule").onchange = ({ target }) => {
  if (!(target.value in MERITS)) return restore(); // Another package's rule cannot run here.
  Object.assign(question, { rule: target.value, given: false });
  render();
};

study.methods.forEach((method, position) => {
  const box = element("input", { type: "checkbox", ariaLabel: method.name });
  box.onchange = () => {
    hidden[box.checked ? "delete" : "add"](method);
    render();
  };
  const glyph = element("span", { style: `color: ${method.colour}`, ariaHidden: "true" }, ` ${method.glyph} `);
  byId("methods").append(element("label", {}, box, glyph, method.name));
  if (new Set(method.settings.map((setting) => setting.strength).filter(Number.isFinite)).size > 1) {
    byId("swept").append(new Option(method.name, position));
  }
});

caption.after(notes);
byId("split").onchange = byId("swept").onchange = render;
byId("restore").onclick = restore;
byId("controls").hidden = false;
byId("against").hidden = !byId("swept").value;
restore();
