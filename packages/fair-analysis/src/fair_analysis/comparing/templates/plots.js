// plotly reads a little HTML in every label, so names are escaped for it.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d", "toImage"]],
};
const axis = (title, more) => ({ title: { text: plain(title) }, gridcolor: "#eef0f3", zeroline: false, ...more });
const frame = (height) => ({ height, margin: { t: 28, r: 16, b: 48, l: 60 }, font: { family: "system-ui, sans-serif" } });
const column = (settings, split, name) => settings.map((setting) => 100 * setting[split][name]);
const whiskers = (settings, split, name) => ({ array: column(settings, split, `${name}_std`), thickness: 1, width: 0 });
const line = (ends, color, dash) => ({ type: "line", line: { color, dash, width: 1 }, ...ends });
const upright = (x) => ({ x0: x, x1: x, yref: "paper", y0: 0, y1: 1 });
const level = (y) => ({ y0: y, y1: y, xref: "paper", x0: 0, x1: 1 });

function hover(setting) {
  const figures = (split) =>
    `${split}: ${FIGURES.map((name) => `${name} ${spread(setting[split], name)}`).join(", ")}, DTO ${percent(setting[split].dto)}`;
  const lines = [`<b>${plain(setting.method.name)}</b>`, ...plain(setting.name).split(" "), figures("test"), figures("dev")];
  return [...lines, `seeds: ${setting.models.length}`, setting.eligible ? "" : "not eligible"].filter(Boolean).join("<br>");
}

function drawTradeoff(target, study, { curves, best, baseline }, floors, split) {
  const points = (settings, more) => ({
    x: column(settings, split, "performance"),
    y: column(settings, split, "fairness"),
    hovertext: settings.map(hover),
    hoverinfo: "text",
    mode: "markers",
    ...more,
  });
  const marker = ({ colour, symbol }, size, more) => ({ color: colour, symbol, size, ...more });
  const fronts = curves.map(({ method, front }) =>
    points(front, { mode: "lines+markers", opacity: 0.55, marker: marker(method, 5), line: { width: 1.2, color: method.colour } }),
  );
  const chosen = curves
    .map(({ method, chosen }) => ({ method, chosen: method === baseline?.method ? baseline : chosen }))
    .filter((curve) => curve.chosen)
    .map(({ method, chosen }) =>
      points([chosen], {
        marker: marker(method, 12, { line: { color: "white", width: 1 } }),
        error_x: { ...whiskers([chosen], split, "performance"), color: method.colour },
        error_y: { ...whiskers([chosen], split, "fairness"), color: method.colour },
      }),
    );
  const ring = points(best ? [best] : [], {
    name: "best",
    hoverinfo: "skip",
    marker: { symbol: "circle-open", size: 24, color: "black", line: { width: 1.5 } },
  });
  const utopia = { x: [100], y: [100], mode: "markers+text", text: "utopia", textposition: "middle left", hoverinfo: "skip" };
  utopia.marker = { symbol: "star", size: 14, color: "#117733" };
  const shapes = Object.entries(floors).map(([name, floor]) =>
    line((name === "performance" ? upright : level)(100 * floor), "#b3261e", "dash"),
  );
  const [xaxis, yaxis] = FIGURES.map((name) => axis(`${study.axes[name]} on ${split}, %`));
  // A constant uirevision keeps the reader's zoom while a slider moves.
  const layout = { ...frame(520), xaxis, yaxis, shapes, showlegend: false, hovermode: "closest", uirevision: "kept" };
  return Plotly.react(target, [...fronts, ...chosen.reverse(), ring, utopia], layout, CONFIG);
}

// As in plots/strength.py: where other options vary too, each strength shows the best of them by dev DTO.
function byStrength({ settings, chosen }) {
  const rivals = Map.groupBy(settings.filter((s) => !Number.isNaN(s.strength)), (setting) => setting.strength);
  const best = (some) => (some.includes(chosen) ? chosen : (choose(some.filter((s) => s.eligible), "dto") ?? choose(some, "dto")));
  return [...rivals.values()].map(best).sort((a, b) => a.strength - b.strength);
}

function drawStrength(target, study, curve, baseline, split) {
  const settings = byStrength(curve);
  const x = settings.map((setting) => setting.strength);
  const colours = { performance: "#0077bb", fairness: "#ee7733" };
  const traces = FIGURES.map((name) => ({
    x,
    y: column(settings, split, name),
    error_y: whiskers(settings, split, name),
    name: plain(study.axes[name]),
    mode: "lines+markers",
    marker: { color: colours[name], symbol: settings.map((setting) => (setting.eligible ? "circle" : "x")) },
    hovertext: settings.map(hover),
    hoverinfo: "text",
  }));
  const shapes = baseline ? FIGURES.map((name) => line(level(100 * baseline[split][name]), colours[name], "dash")) : [];
  if (curve.chosen) shapes.push(line(upright(curve.chosen.strength), "black", "dot"));
  const type = x[0] > 0 && x[x.length >> 1] < x.at(-1) / 5 ? "log" : "linear";
  const layout = { ...frame(360), xaxis: axis(curve.method.strengthName, { type }), yaxis: axis(`On ${split}, %`), shapes };
  return Plotly.react(target, traces, { ...layout, legend: { orientation: "h", y: 1.1 } }, CONFIG);
}
