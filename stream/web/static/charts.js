// Charts in plain SVG. Shapes stretch with the page, and the labels around them are HTML.

import { el, shape } from "./dom.js";
import { brief, counted } from "./format.js";
import { clipped } from "./parts.js";

function canvas(selector, width, label, ...shapes) {
  const role = label ? { role: "img", "aria-label": label } : { "aria-hidden": true };
  const box = { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none" };
  return shape(selector, { ...box, ...role }, shapes);
}

/** A round number at or above the highest value, whose half is whole. */
function ceiling(highest) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(highest, 2) / 2));
  return 2 * unit * Math.ceil(Math.max(highest, 2) / 2 / unit);
}

const height = (value, top) => 100 - (100 * value) / top;

function bars(values, top, from = 0.12, to = 0.88) {
  const bar = (value, at) => `M${at + from} 100V${height(value, top)}H${at + to}V100z`;
  return shape("path.bars", { d: values.map(bar).join("") });
}

function plot({ width, top, label, ticks, kind = "figure.plot" }, ...shapes) {
  const rules = [0, 50, 100].map((y) => shape("path.rule", { d: `M0 ${y}H${width}` }));
  return el(
    kind,
    el(
      "div.axis.y.number",
      [top, top / 2, 0].map((value) => el("span", brief(value))),
    ),
    canvas("svg", width, label, rules, shapes),
    timeAxis(ticks),
  );
}

const timeAxis = (ticks) =>
  el(
    "div.axis.x",
    ticks.map((tick) => el("span", tick)),
  );
const ticksOf = (length, when) => [0, Math.floor(length / 2), length - 1].map(when);

/** Haar coefficients as a level of mentions for each interval. The padding is at the old end. */
function steps({ counts, haar }, level) {
  const padded = haar.at(-1).length;
  const width = padded / haar[level].length;
  const block = (at) => Math.floor((at + padded - counts.length) / width);
  return counts.map((_, at) => haar[level][block(at)] / Math.sqrt(width));
}

/** One signal, or two overlaid: bars of counts under the line of their approximation, if any. */
export function signalPlot(signals, level, when, label) {
  const { length } = signals[0].counts;
  const top = ceiling(Math.max(...signals.flatMap(({ counts }) => counts)));
  const share = 0.76 / signals.length;
  const drawn = signals.map((signal, n) => {
    const path = (y, at) => `${at ? "V" : "M0 "}${height(y, top)}h1`;
    return shape(
      n ? "g.second" : "g.first",
      bars(signal.counts, top, 0.12 + n * share, 0.12 + (n + 1) * share),
      level !== null && shape("path.line", { d: steps(signal, level).map(path).join("") }),
    );
  });
  const hovers = signals[0].counts.map((_, x) => {
    const text = `${when(x)}: ${signals.map(({ counts }) => counts[x]).join(" and ")}`;
    return shape("rect.hover", { x, width: 1, height: 100 }, shape("title", text));
  });
  return plot({ width: length, top, label, ticks: ticksOf(length, when) }, drawn, hovers);
}

/** Samples of `{at, value}` over the last `seconds`, the newest at the right edge. */
export function livePlot(samples, seconds, label) {
  const top = ceiling(Math.max(...samples.map(({ value }) => value)));
  const x = ({ at }) => Math.max(seconds + at - samples.at(-1).at, 0);
  const line = samples.map((sample) => `${x(sample)} ${height(sample.value, top)}`).join("L");
  return plot(
    {
      width: seconds,
      top,
      label,
      ticks: [`${seconds / 60} min ago`, "now"],
      kind: "figure.plot.tall",
    },
    samples.length > 0 &&
      shape(
        "g.first",
        shape("path.area", { d: `M${line}V100H${x(samples[0])}z` }),
        shape("path.line", { d: `M${line}` }),
      ),
  );
}

export const spark = (values) =>
  canvas("svg.spark", values.length, null, bars(values, Math.max(...values, 1)));

export const meter = (share) =>
  shape("svg.meter", { "aria-hidden": true }, shape("rect", { width: `${100 * share}%` }));

/** A labelled bar for each `[name, value]`. */
export function meters(entries, spell) {
  const most = Math.max(...entries.map(([, value]) => value)) || 1;
  const row = ([name, value]) =>
    el("li", clipped(name), meter(value / most), el("span.number", spell(value)));
  return el("ul.meters", entries.map(row));
}

/** A row for each signal, which is also the button that chooses it. */
export function heatMap(signals, chosen, when, choose) {
  const most = Math.max(...signals.map(({ counts }) => Math.max(...counts)));
  const { length } = signals[0].counts;
  const cell = (count, at) => {
    const box = { x: at + 0.06, width: 0.88, y: 4, height: 92 };
    if (!count) return shape("rect.none", box);
    const title = shape("title", `${when(at)}: ${counted(count, "mention")}`);
    return shape("rect", { ...box, opacity: 0.12 + 0.88 * (count / most) ** 0.7 }, title);
  };
  const row = (signal) =>
    el(
      "button",
      { "aria-pressed": signal.concept === chosen, onclick: () => choose(signal.concept) },
      clipped(signal.concept),
      canvas("svg", length, counted(signal.total, "mention"), signal.counts.map(cell)),
    );
  return el("div.heat", signals.map(row), el("div", timeAxis(ticksOf(length, when))));
}
