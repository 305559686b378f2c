// The page's data and state, and how to make elements and format figures.
// Text reaches the document only as text nodes: nothing here parses markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);

const state = {
  scenario: null,
  // The run that each side shows; undefined for a side that has none.
  runs: [],
  // What the charts show, in milliseconds from the start of each run's action, so that the sides line up.
  view: { from: 0, to: 1 },
  zoomed: false,
  // Each chart on the page, with its element and its run.
  plots: [],
};

const GLYPHS = { pass: '✓', fail: '✕', inconclusive: '?' };
const SEVERITY = { pass: 0, inconclusive: 1, fail: 2 };

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const replace = (element, ...children) => {
  element.replaceChildren();
  fill(element, {}, children);
};
const pill = (verdict, word = verdict) => html('span', { class: `pill ${verdict}` }, `${GLYPHS[verdict]} ${word}`);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const unique = (values) => [...new Set(values)];

/** The least of 1, 2, 5, 10, 20 … that is not below `value`. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= value * 0.999);
}

/** A round number of milliseconds that is not below `value`. */
function roundTime(value) {
  const steps = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400].map((step) => step * 1000);
  if (value <= 10000) return roundUp(Math.max(value, 1));
  return steps.find((step) => step >= value) ?? roundUp(value / 864e5) * 864e5;
}

const wholes = new Intl.NumberFormat('en');
const figure = (value) => (value >= 100 ? wholes.format(Math.round(value)) : String(Number(value.toPrecision(3))));
const counted = (count, noun) => `${wholes.format(count)} ${noun}${count === 1 ? '' : 's'}`;

function size(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 3);
  return `${figure(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

function duration(ms) {
  if (ms < 1000) return `${figure(ms)} ms`;
  if (ms < 120e3) return `${figure(ms / 1000)} s`;
  return ms < 7200e3 ? `${figure(ms / 60e3)} min` : `${figure(ms / 3600e3)} h`;
}

/** A moment of `run`, as exact as `step`: in seconds as messages give it or, in a long run, by the clock. */
function moment(run, at, step = 1) {
  const digits = clamp(Math.ceil(-Math.log10(step / 1000)), 0, 3);
  const date = new Date(run.started + at);
  if (run.timeline.end < 1800e3 || Number.isNaN(date.getTime())) return `${(at / 1000).toFixed(digits)} s`;
  const text = date.toISOString().replace('T', ' ');
  return text.slice(run.timeline.end < 864e5 ? 11 : 5, digits ? 20 + digits : step < 60e3 ? 19 : 16);
}

const UNITS = { count: figure, bytes: size, cores: (value) => `${figure(value)} cores` };

/** The part of `run` that is in view, on its own clock. */
function inView(run) {
  const [origin] = run.timeline.action;
  return { from: origin + state.view.from, to: origin + state.view.to };
}
