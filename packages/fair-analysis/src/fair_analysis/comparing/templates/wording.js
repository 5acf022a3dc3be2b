// The words and the table, once a control has moved. Names reach the page only as text nodes.
const percent = (value) => (Number.isNaN(value) ? "undefined" : (100 * value + 1e-9).toFixed(2));
const titled = (setting) => setting.method.name + (setting.name ? ` (${setting.name})` : "");

function spread(figures, name) {
  const deviation = figures[`${name}_std`];
  return percent(figures[name]) + (Number.isNaN(deviation) ? "" : ` ± ${percent(deviation)}`);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function change(name, best, baseline) {
  const [before, after] = [baseline.test[name], best.test[name]];
  if (Number.isNaN(after - before)) return `the change in ${name} is undefined`;
  if (percent(before) === percent(after)) return `${name} stays at ${percent(after)}`;
  const points = `${percent(Math.abs(after - before))} points (${percent(before)} to ${percent(after)})`;
  return `${name} ${after > before ? "rises" : "falls"} by ${points}`;
}

function cost(best, baseline) {
  const names = FIGURES.toReversed();
  const lines = [`Against ${baseline.method.name}, on test, ${names.map((n) => change(n, best, baseline)).join(" and ")}.`];
  const unsure = names.filter((name) => {
    const error = Math.hypot(...[best, baseline].map((s) => s.test[`${name}_std`] / Math.sqrt(s.models.length)));
    const [before, after] = [baseline.test[name], best.test[name]];
    return percent(before) !== percent(after) && Math.abs(after - before) < 2 * error;
  });
  if (best.dev.dto < baseline.dev.dto && best.test.dto > baseline.test.dto) {
    lines.push(
      `It led on dev, with a DTO of ${percent(best.dev.dto)} against ${percent(baseline.dev.dto)}, ` +
        "but test does not bear that out. Before you deploy it, choose again on more dev rows.",
    );
  }
  if (Math.min(best.models.length, baseline.models.length) < 2) lines.push("One seed cannot tell such a change from luck.");
  else if (unsure.length) lines.push(`The change in ${unsure.join(" and in ")} is within the noise between seeds.`);
  return lines;
}

function verdictLines({ best, baseline, deployed, curves }, floors) {
  if (!curves.length) return ["No method is shown."];
  if (!best) return ["No setting meets these floors on dev.", "Lower one, or try other methods and strengths."];
  const lines = [`Use ${titled(best)}.`];
  if (!baseline) lines.push("There is no Standard run here to measure its cost against.");
  else if (baseline !== best) lines.push(...cost(best, baseline));
  else if (curves.length > 1) lines.push("No debiasing method does better on dev.");
  for (const name of FIGURES.filter((name) => name in floors && !clears(best.test, { [name]: floors[name] }))) {
    lines.push(`It meets the ${name} floor on dev, but on test its ${name} is ${percent(best.test[name])}.`);
  }
  return [...lines, ...(deployed?.deploy ?? [])];
}

function noteLines({ curves, best, deployed }) {
  const unmet = curves.filter((curve) => !curve.chosen).map((curve) => curve.method.name);
  const lines = unmet.length ? [`No eligible setting of these meets the rule on dev: ${unmet.join(", ")}.`] : [];
  if (best && !deployed) lines.push(`${titled(best)} meets the rule on average, but none of its seeds does alone.`);
  return lines;
}

function tableRow({ setting, area }, best) {
  const { test } = setting;
  const names = [setting.method.name, setting.name, String(setting.models.length)];
  const cells = [...names, ...FIGURES.map((name) => spread(test, name)), percent(test.dto), percent(area)];
  return element("tr", { className: setting === best ? "best" : "" }, ...cells.map((cell) => element("td", {}, cell)));
}
