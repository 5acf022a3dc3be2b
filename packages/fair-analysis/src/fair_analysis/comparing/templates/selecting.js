// The choices of selecting.py under the built-in rules, so that the sliders need no server.
// A test holds the two to the same answers. An undefined figure is NaN.
const FIGURES = ["performance", "fairness"];
const MARGIN = 1e-12;
const MERITS = {
  dto: (dev) => [-dev.dto, dev.performance],
  performance: (dev) => [dev.performance, dev.fairness],
  fairness: (dev) => [dev.fairness, dev.performance],
};
MERITS.pareto = MERITS.dto;

const defined = (value) => (Number.isNaN(value) ? -Infinity : value);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const clears = (figures, floors) => Object.keys(floors).every((name) => figures[name] >= floors[name] - MARGIN);

function deviation(values) {
  const middle = mean(values);
  return Math.sqrt((mean(values.map((value) => (value - middle) ** 2)) * values.length) / (values.length - 1));
}

// The best of the candidates that clear the floors. The first wins a tie.
function choose(candidates, rule, floors = {}) {
  let best, top;
  for (const candidate of candidates.filter((each) => clears(each.dev, floors))) {
    const merit = MERITS[rule](candidate.dev).map(defined);
    if (!best || merit[0] > top[0] || (merit[0] === top[0] && merit[1] > top[1])) [best, top] = [candidate, merit];
  }
  return best;
}

function scored(method, setting, question) {
  const models = setting.seeds.map(({ entries, given, eligible }) => {
    const entry = question.given
      ? entries[given]
      : (choose(entries, question.rule, question.floors) ?? choose(entries, "dto"));
    return { ...entry, eligible };
  });
  const dev = { dto: mean(models.map((model) => model.dev.dto)) };
  const test = {};
  for (const name of FIGURES) {
    for (const [split, figures] of Object.entries({ dev, test })) {
      const values = models.map((model) => model[split][name]);
      figures[name] = mean(values);
      figures[`${name}_std`] = deviation(values);
    }
  }
  for (const name of [...FIGURES, "dto"]) dev[name] = Number(dev[name].toFixed(12));
  test.dto = Math.hypot(1 - test.performance, 1 - test.fairness);
  const eligible = !(mean(models.map((model) => model.recall)) < setting.bar - MARGIN);
  return { ...setting, method, models, dev, test, eligible };
}

function frontOf(settings) {
  const front = [];
  const placed = settings.filter((setting) => !Number.isNaN(setting.dev.dto));
  placed.sort((a, b) => b.dev.performance - a.dev.performance || b.dev.fairness - a.dev.fairness);
  for (const setting of placed) {
    if (!front.length || setting.dev.fairness > front.at(-1).dev.fairness) front.push(setting);
  }
  return front;
}

function curveOf(method, question) {
  const settings = method.settings.map((setting) => scored(method, setting, question));
  const eligible = settings.filter((setting) => setting.eligible);
  const front = frontOf(eligible);
  const chosen = question.given
    ? settings.find((setting) => setting.given)
    : choose(question.rule === "pareto" ? front : eligible, question.rule, question.floors);
  const steps = front.map((s, n) => s.test.performance * (s.test.fairness - (n ? front[n - 1].test.fairness : 0)));
  return { method, settings, front, chosen, area: mean(steps) * steps.length };
}

// `question.given` keeps the choices that the report was written with, whose rule may be any package's.
function select(study, question, hidden) {
  const all = study.methods.map((method) => curveOf(method, question));
  const curves = all.filter((curve) => !hidden.has(curve.method));
  const left = curves.map((curve) => curve.chosen).filter(Boolean);
  if (!question.given) left.sort((a, b) => a.method.simplicity - b.method.simplicity);
  const ranked = [];
  while (left.length) {
    ranked.push(...left.splice(question.given ? 0 : left.indexOf(choose(left, question.rule)), 1));
  }
  const curveFor = (setting) => curves.find((curve) => curve.method === setting.method);
  const rows = ranked.flatMap((chosen) => {
    const { front, area } = curveFor(chosen);
    const listed = question.rule === "pareto" ? front.filter((s) => clears(s.dev, question.floors)) : [chosen];
    return listed.map((setting) => ({ setting, area }));
  });
  const standard = all.find((curve) => curve.method.name === study.standard);
  const [best] = ranked;
  const seeds = best && question.rule in MERITS ? best.models.filter((model) => model.eligible) : [];
  return {
    curves,
    rows,
    best,
    baseline: standard && (standard.chosen ?? choose(standard.settings, "dto")),
    deployed: choose(seeds, question.rule, question.floors),
  };
}
