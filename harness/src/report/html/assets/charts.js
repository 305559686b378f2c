// The three kinds of chart. Each has a `height`, a `peak` if the sides share a scale, a way to `draw` itself, the
// `stops` that the arrow keys visit, and a way to `describe` a moment. A plot has `x`, `width`, `from` and `to`.

const ROW = 20;
const MOST_ROWS = 4;
const LEAST_ROOM = 32;
const ruler = document.createElement('canvas').getContext('2d');

function textWidth(text, font = '11px') {
  ruler.font = `${font} Inter, system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/** As much of `text` as fits in `room`; nothing if that would say nothing. */
function fitted(text, room) {
  if (room < LEAST_ROOM) return '';
  const width = textWidth(text);
  return width <= room ? text : `${text.slice(0, Math.floor((text.length * (room - 10)) / width)).trimEnd()}…`;
}

const rect = (kind, x, y, width, height, more = {}) => svg('rect', { class: kind, x, y, width, height, ...more });
const line = (kind, x1, y1, x2, y2) => svg('line', { class: kind, x1, y1, x2, y2 });
const label = (kind, x, y, text, anchor = 'start') => svg('text', { class: kind, x, y, 'text-anchor': anchor }, text);
const overlaps = (plot) => (span) => span.to >= plot.from && span.from <= plot.to;

/** Puts spans that overlap in rows of their own, once. Returns the number of rows. */
function pack(chart) {
  const ends = [];
  for (const span of chart.rows ? [] : chart.spans) {
    const free = ends.findIndex((end) => end <= span.from);
    span.row = free >= 0 ? free : Math.min(ends.length, MOST_ROWS - 1);
    ends[span.row] = Math.max(ends[span.row] ?? 0, span.to);
  }
  return (chart.rows ??= Math.max(ends.length, 1));
}

const spansChart = {
  height: (plot) => pack(plot.chart) * ROW,

  draw(plot) {
    const { chart, x, width } = plot;
    const spans = chart.spans.filter(overlaps(plot));
    const texts = [];
    const boxes = spans.map((span, index) => {
      const left = Math.max(x(span.from), -4);
      const right = Math.max(Math.min(x(span.to), width + 4), left + 2);
      const text = (span.tone === 'fail' || span.tone === 'pass' ? `${GLYPHS[span.tone]} ` : '') + span.label;
      // A label that does not fit in its span may take the free room beside it.
      const next = spans.slice(index + 1, index + 50).find((other) => other.row === span.row);
      const places = [
        { at: Math.max(left, 0) + 5, room: Math.min(right, width) - Math.max(left, 0) - 8 },
        { at: right + 5, room: Math.min(next ? x(next.from) : width, width) - right - 8 },
        { at: left - 5, room: index === 0 ? left - 8 : 0, anchor: 'end' },
      ];
      const roomy = places.filter(({ room }) => room >= LEAST_ROOM);
      // Beside a span, a stump of its label would only be clutter.
      const place =
        roomy.find(({ room }) => room >= textWidth(text)) ?? roomy.find(({ room }) => room > 140) ?? places[0];
      const shown = fitted(text, place.room);
      if (shown) texts.push(label('', place.at, span.row * ROW + 13.5, shown, place.anchor));
      return rect(`span ${span.tone}`, left, span.row * ROW + 1.5, right - left, ROW - 3, { rx: 2.5 });
    });
    const ticks = unique(chart.ticks.filter((at) => at >= plot.from && at <= plot.to).map((at) => Math.round(x(at))));
    const marks = svg('path', { class: 'tick', d: ticks.map((at) => `M${at} ${plot.height}v-5`).join('') });
    return [...boxes, marks, ...texts];
  },

  stops: ({ chart, from }) => [...chart.spans.map((span) => (Math.max(span.from, from) + span.to) / 2), ...chart.ticks],

  describe(plot, at) {
    const { chart, run } = plot;
    const slack = (3 * (plot.to - plot.from)) / plot.width;
    const near = chart.spans.filter((span) => span.from - slack <= at && at <= span.to + slack);
    const lines = near.slice(0, 8).map((span) => {
      const when = `${span.to > span.from ? `${duration(span.to - span.from)} from` : 'at'} ${moment(run, span.from, 10)}`;
      return `${span.label} (${[when, span.note].filter(Boolean).join('; ')})`;
    });
    const tick = chart.ticks.findLast((time) => time <= at + slack);
    return [
      ...lines,
      near.length > 8 && `and ${near.length - 8} more`,
      tick !== undefined && `last ${chart.tick} at ${moment(run, tick, 10)}`,
      chart.omitted > 0 && `${wholes.format(chart.omitted)} shorter ones are not drawn`,
    ];
  },
};

const valueAt = (series, at) => series.points.findLast(([time]) => time <= at)?.[1] ?? null;
const limitAt = ({ from, to }, at) =>
  from[1] + (to[1] - from[1]) * clamp((at - from[0]) / (to[0] - from[0] || 1), 0, 1);

/** The stretches in view over which `series` has one value. */
function stretches(plot, series) {
  const all = series.points.map(([from, value], index) => {
    return { from, to: series.points[index + 1]?.[0] ?? plot.run.timeline.end, value };
  });
  const clip = (one) => ({ ...one, from: Math.max(one.from, plot.from), to: Math.min(one.to, plot.to) });
  return all
    .filter((one) => one.value !== null)
    .filter(overlaps(plot))
    .map(clip);
}

/** The outline of where `chart` is wrong: above a ceiling, or between two series that should agree. */
function excess(plot, y) {
  const { chart, x } = plot;
  const shape = (from, to, value, start, end) => `M${x(from)} ${y(value)}H${x(to)}V${y(end)}L${x(from)} ${y(start)}Z`;
  const over = (limit) => (one) => {
    const [from, to] = [Math.max(one.from, limit.from[0]), Math.min(one.to, limit.to[0])];
    const [start, end] = [from, to].map((at) => Math.min(limitAt(limit, at), one.value));
    return from < to ? shape(from, to, one.value, start, end) : '';
  };
  const level = (other) => (one) => {
    const [from, to] = [Math.max(one.from, other.from), Math.min(one.to, other.to)];
    return from < to ? shape(from, to, one.value, other.value, other.value) : '';
  };
  const [first = [], second = []] = chart.series.map((series) => stretches(plot, series));
  const bounds = [...chart.limits.filter((limit) => !limit.floor).map(over), ...second.map(level)];
  return bounds.map((bound) => first.map(bound).join('')).join('');
}

/** Labels for the ends of lines: beside them if all fit there, and else above them. Close ones are stacked. */
function endLabels(plot, wanted) {
  const widthOf = (one) => textWidth(one.text, '700 12px');
  const beside = wanted.every((one) => one.x + widthOf(one) + 8 < plot.width);
  const placed = [];
  for (const one of wanted.sort((a, b) => b.y - a.y)) {
    const top = Math.min(...wanted.filter((other) => Math.abs(other.y - one.y) < 18).map((other) => other.y));
    let y = clamp(beside ? one.y + 4 : top - 5, 11, plot.height - 3);
    for (const other of placed) {
      if (Math.abs(other.y - y) < 13) y = other.y >= 24 ? other.y - 13 : other.y + 13;
    }
    placed.push({ ...one, y, x: beside ? one.x + 6 : Math.max(one.x - 2, widthOf(one)) });
  }
  return placed.map((one) => label(`halo ${one.kind}`, one.x, one.y, one.text, beside ? 'start' : 'end'));
}

const linesChart = {
  height: (plot) => (plot.prominent ? 104 : plot.check ? 56 : 32),

  peak(plot) {
    const values = plot.chart.series.flatMap((series) => stretches(plot, series).map((one) => one.value));
    return largest([...values, ...plot.chart.limits.map((limit) => limit.to[1])]);
  },

  draw(plot) {
    const { chart, x, height } = plot;
    const [floor, ceiling] = [height - 3, plot.check ? 17 : 14];
    const y = (value) => floor - (value / (plot.peak || 1)) * (floor - ceiling);
    const format = UNITS[chart.unit];
    const shapes = [line('grid', 0, floor, plot.width, floor)];
    const labels = [];
    if (plot.check?.verdict === 'fail') shapes.push(svg('path', { class: 'excess', d: excess(plot, y) }));
    chart.series.forEach((series, index) => {
      const parts = stretches(plot, series);
      const step = (one, turn) =>
        `${parts[turn - 1]?.to === one.from ? 'L' : 'M'}${x(one.from)} ${y(one.value)}H${x(one.to)}`;
      const column = (one) => `M${x(one.from)} ${floor}V${y(one.value)}H${x(one.to)}V${floor}Z`;
      if (!plot.check) shapes.push(svg('path', { class: `area ${series.tone}`, d: parts.map(column).join('') }));
      shapes.push(svg('path', { class: `line ${series.tone}${index ? ' other' : ''}`, d: parts.map(step).join('') }));
      if (!parts.length) return;
      const last = parts.at(-1);
      const most = `up to ${format(largest(parts.map((one) => one.value)))}`;
      const total =
        chart.series.length > 1 ? `${series.label}: ${format(last.value)}` : `${format(last.value)} ${series.label}`;
      const [text, kind] = series.label ? [total, `value ${series.tone}`] : [most, 'scale'];
      labels.push({ text, kind, x: x(last.to), y: y(last.value) });
    });
    for (const limit of chart.limits.filter(({ from, to }) => overlaps(plot)({ from: from[0], to: to[0] }))) {
      const [from, to] = [Math.max(limit.from[0], plot.from), Math.min(limit.to[0], plot.to)];
      shapes.push(line('limit', x(from), y(limitAt(limit, from)), x(to), y(limitAt(limit, to))));
      labels.push({ text: limit.label, kind: '', x: x(to), y: y(limitAt(limit, to)) });
    }
    return [...shapes, ...endLabels(plot, labels)];
  },

  stops: ({ chart }) => chart.series.flatMap((series) => series.points.map(([at]) => at)),

  describe({ chart }, at) {
    const known = chart.series.filter((series) => valueAt(series, at) !== null);
    const name = (series) => series.label.split(',')[0] || 'used';
    const values = known.map((series) => `${name(series)}: ${UNITS[chart.unit](valueAt(series, at))}`);
    return [...values, ...chart.limits.map((limit) => limit.label)];
  },
};

/** The counts of each series in bins some pixels wide, by the bin's beginning. */
function bins(plot) {
  const { chart } = plot;
  const wanted = roundTime(Math.max((5 * (plot.to - plot.from)) / plot.width, chart.step));
  // A bin holds a whole number of the stored steps, or its neighbours would differ for no reason.
  const step = Math.round(wanted / chart.step) * chart.step;
  const counts = new Map();
  chart.series.forEach((series, index) => {
    for (const [at, count] of series.points) {
      const bin = Math.floor(at / step) * step;
      if (bin + step < plot.from || bin > plot.to) continue;
      if (!counts.has(bin))
        counts.set(
          bin,
          chart.series.map(() => 0),
        );
      counts.get(bin)[index] += count;
    }
  });
  const total = (parts) => parts.reduce((sum, part) => sum + part, 0);
  return { step, counts, peak: (largest([...counts.values()].map(total)) * 1000) / step };
}

const barsChart = {
  height: () => 52,
  peak: (plot) => bins(plot).peak,

  draw(plot) {
    const { step, counts, peak } = bins(plot);
    const floor = plot.height - 2;
    const width = Math.max(plot.x(step) - plot.x(0) - 1.5, 1);
    const shapes = [line('grid', 0, floor, plot.width, floor)];
    for (const [at, parts] of counts) {
      let top = floor;
      parts.forEach((count, index) => {
        if (!count) return;
        const height = Math.max(((count * 1000) / step / plot.peak) * (floor - 12), 1.5);
        top -= height;
        shapes.push(rect(`bar ${plot.chart.series[index].tone}`, plot.x(at), top, width, height));
      });
    }
    return [...shapes, label('scale halo', plot.width - 2, 10, peak ? `up to ${figure(peak)}/s` : 'none', 'end')];
  },

  stops(plot) {
    const { step, counts } = bins(plot);
    return [...counts.keys()].map((at) => at + step / 2);
  },

  describe(plot, at) {
    const { step, counts } = bins(plot);
    const parts = counts.get(Math.floor(at / step) * step) ?? [];
    const share = (count, index) =>
      count > 0 &&
      `${plot.chart.series[index].label}: ${count} in ${duration(step)} (${figure((count * 1000) / step)}/s)`;
    return parts.length ? parts.map(share) : ['no requests'];
  },
};

/** The round moments in view, and the time between them. */
function graduations(plot) {
  const step = roundTime((70 * (plot.to - plot.from)) / plot.width);
  const offset = plot.run.timeline.end < 1800e3 ? 0 : plot.run.started % step;
  const times = [];
  for (let at = Math.ceil((Math.max(plot.from, 0) + offset) / step) * step - offset; at <= plot.to; at += step) {
    times.push(at);
  }
  return { step, times };
}

const axisChart = {
  height: () => 20,

  draw(plot) {
    const { step, times } = graduations(plot);
    const inside = times.filter((at) => plot.x(at) > 14 && plot.x(at) < plot.width - 14);
    return inside.map((at) => label('scale', plot.x(at), 15, moment(plot.run, at, step), 'middle'));
  },

  stops: () => [],
  describe: () => [],
};

const CHARTS = { spans: spansChart, lines: linesChart, bars: barsChart, axis: axisChart };

/** What lies behind every chart: the grid, outages and stalls. */
function backdrop(plot) {
  if (plot.chart.kind === 'axis') return [];
  const { x, height } = plot;
  const bands = plot.run.timeline.bands.spans.filter(overlaps(plot)).map((band) => {
    const [left, right] = [x(Math.max(band.from, plot.from)), x(Math.min(band.to, plot.to))];
    return rect(`band ${band.tone}`, left, 0, right - left, height);
  });
  return [...graduations(plot).times.map((at) => line('grid', x(at), 0, x(at), height)), ...bands];
}

/** Draws every chart for the view. Those of one row share a scale. */
function drawPlots() {
  const peaks = new Map();
  for (const plot of state.plots) {
    Object.assign(plot, inView(plot.run), { width: Math.max(plot.element.getBoundingClientRect().width, 1) });
    plot.x = (at) => Math.round(((at - plot.from) / (plot.to - plot.from)) * plot.width * 10) / 10;
    peaks.set(plot.row, Math.max(peaks.get(plot.row) ?? 0, CHARTS[plot.chart.kind].peak?.(plot) ?? 0));
  }
  for (const plot of state.plots) {
    plot.peak = peaks.get(plot.row);
    plot.overlay = svg('g');
    replace(plot.element, backdrop(plot), CHARTS[plot.chart.kind].draw(plot), plot.overlay);
  }
}
