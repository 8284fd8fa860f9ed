// The throughput chart. Its history is a list of [seconds ago, events received, rows delivered], oldest first.

import { brief, byId, duration } from "./common.js";

const MARGIN = { left: 46, right: 6, top: 8, bottom: 22 };
const SHORTEST_MINUTES = 1;
/** Blobs are delivered in bursts, so each point is an average over this share of the chart. */
const SMOOTHING_SHARE = 1 / 15;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.textContent = text;
  return made;
}

function rates(history, column, seconds) {
  return history.slice(1).map((point) => {
    const before = history.findLast(([age]) => age - point[0] >= seconds - 0.5) ?? history[0];
    return [point[0], (point[column] - before[column]) / (before[0] - point[0])];
  });
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 1.5, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

export function drawChart(history) {
  const chart = byId("chart");
  const span = 60 * Math.max(SHORTEST_MINUTES, Math.round((history[0]?.[0] ?? 0) / 60));
  const smoothing = span * SMOOTHING_SHARE;
  const [received, delivered] = [1, 2].map((column) => rates(history, column, smoothing).filter(([age]) => age <= span));
  const top = roundUp(Math.max(1, ...[...received, ...delivered].map(([, rate]) => rate)));
  const { width, height } = chart.getBoundingClientRect();
  const x = (age) => width - MARGIN.right - (age / span) * (width - MARGIN.left - MARGIN.right);
  const y = (rate) => height - MARGIN.bottom - (rate / top) * (height - MARGIN.top - MARGIN.bottom);
  const points = (series) => series.map(([age, rate]) => `${x(age)},${y(rate)}`).join(" ");

  const levels = [0, top / 2, top].flatMap((rate) => [
    shape("line", { x1: x(span), x2: x(0), y1: y(rate), y2: y(rate) }),
    shape("text", { x: MARGIN.left - 8, y: y(rate) + 4, "text-anchor": "end" }, brief(rate)),
  ]);
  const times = [[span, "start"], [0, "end"]].map(([age, anchor]) =>
    shape("text", { x: x(age), y: height - 4, "text-anchor": anchor }, age ? `${duration(age)} ago` : "now"),
  );
  const floor = received.length ? [[received.at(-1)[0], 0], [received[0][0], 0]] : [];
  chart.replaceChildren(
    ...levels,
    ...times,
    shape("polygon", { class: "received", points: points([...received, ...floor]) }),
    shape("polyline", { class: "received", points: points(received) }),
    shape("polyline", { class: "delivered", points: points(delivered) }),
  );
  byId("smoothing").textContent = `Each second, averaged over ${duration(smoothing)}`;
}
