// Zooming, and reading charts with the pointer or the keyboard.

const NARROWEST = 10;
const timelines = () => state.runs.filter(Boolean).map((run) => run.timeline);

/** The action of the longer side, with a little room at each end. */
function homeView() {
  const length = Math.max(largest(timelines().map(({ action }) => action[1] - action[0])), NARROWEST);
  return { from: -0.01 * length, to: 1.03 * length };
}

/** Shows `view`, as far as the runs reach; with none, the action. */
function setView(view) {
  const home = homeView();
  const first = Math.min(home.from, ...timelines().map(({ action }) => -action[0]));
  const last = Math.max(home.to, ...timelines().map(({ action, end }) => end - action[0]));
  const wanted = view ?? home;
  const length = clamp(wanted.to - wanted.from, NARROWEST, last - first);
  const from = clamp(wanted.from, first, last - length);
  Object.assign(state, { view: { from, to: from + length }, zoomed: Boolean(view) });
  byId('range').textContent = `${duration(length)} in view`;
  byId('tooltip').hidden = true;
  drawPlots();
  drawTable();
}

/** Zooms by `factor`, keeping still what lies at `share` of the width. */
function zoom(factor, share = 0.5) {
  const { from, to } = state.view;
  const still = from + (to - from) * share;
  setView({ from: still - (still - from) / factor, to: still + (to - still) / factor });
}

function pan(share) {
  const { from, to } = state.view;
  setView({ from: from + (to - from) * share, to: to + (to - from) * share });
}

function overlay(shape) {
  for (const plot of state.plots) replace(plot.overlay, shape?.(plot));
}

function hideReading() {
  byId('tooltip').hidden = true;
  overlay();
}

/** Marks the moment `at` of `plot` in every chart, and says what `plot` shows there. */
function showReading(plot, at) {
  const share = (at - plot.from) / (plot.to - plot.from);
  overlay((other) => line('cursor', share * other.width, 0, share * other.width, other.height));
  const bands = plot.run.timeline.bands.spans.filter((band) => band.from <= at && at <= band.to);
  const lines = [...CHARTS[plot.chart.kind].describe(plot, at), ...bands.map((band) => band.label)];
  const tooltip = byId('tooltip');
  tooltip.textContent = [`${plot.title} at ${moment(plot.run, at, 10)}`, ...lines.filter(Boolean)].join('\n');
  Object.assign(tooltip.style, { left: 0, top: 0 });
  tooltip.hidden = false;
  const box = plot.element.getBoundingClientRect();
  const below = box.bottom + 6 + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${below ? box.bottom + 6 : box.top - 6 - tooltip.offsetHeight}px`;
  tooltip.style.left = `${clamp(box.left + share * box.width + 10, 0, innerWidth - tooltip.offsetWidth - 24)}px`;
}

/** The listeners of one chart. */
function interactions(plot) {
  let dragged = null;
  let reading = null;
  const shareOf = (event) => clamp((event.clientX - plot.element.getBoundingClientRect().left) / plot.width, 0, 1);
  const selection = (event) => [dragged, shareOf(event)].sort((a, b) => a - b);
  return {
    pointerdown(event) {
      if (event.button !== 0) return;
      dragged = shareOf(event);
      plot.element.setPointerCapture(event.pointerId);
    },
    pointermove(event) {
      if (dragged === null) return showReading(plot, plot.from + shareOf(event) * (plot.to - plot.from));
      const [left, right] = selection(event);
      byId('tooltip').hidden = true;
      overlay((other) => rect('selection', left * other.width, 0, (right - left) * other.width, other.height));
    },
    pointerup(event) {
      if (dragged === null) return;
      const [left, right] = selection(event);
      const { from, to } = state.view;
      dragged = null;
      if ((right - left) * plot.width > 4) setView({ from: from + left * (to - from), to: from + right * (to - from) });
    },
    pointercancel() {
      dragged = null;
    },
    pointerleave: hideReading,
    blur: hideReading,
    dblclick: () => setView(),
    wheel(event) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(event.deltaY < 0 ? 1.25 : 0.8, shareOf(event));
    },
    keydown(event) {
      if (!['ArrowLeft', 'ArrowRight'].includes(event.key) || event.altKey) return;
      event.preventDefault();
      const stops = CHARTS[plot.chart.kind].stops(plot).filter((at) => at >= plot.from && at <= plot.to);
      stops.sort((a, b) => (event.key === 'ArrowRight' ? a - b : b - a));
      const isAhead = (at) => reading === null || (event.key === 'ArrowRight' ? at > reading : at < reading);
      reading = stops.find(isAhead) ?? stops[0] ?? (plot.from + plot.to) / 2;
      showReading(plot, reading);
    },
  };
}

const KEYS = {
  '+': () => zoom(2),
  '=': () => zoom(2),
  '-': () => zoom(0.5),
  0: () => setView(),
  '[': () => pan(-0.25),
  ']': () => pan(0.25),
  '/': () => byId('filter').focus(),
  Escape: hideReading,
};

function onKey(event) {
  if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.target.matches('input, select'))
    return;
  event.preventDefault();
  KEYS[event.key]();
}
