// The tables under the timeline. They follow the filter and, once zoomed, the view.

const PAGE_ROWS = 200;
const table = { name: 'Totals' };

/** Whether `text` has every word of the filter, and none of those that begin with `-`. */
function filter() {
  const words = byId('filter')
    .value.toLowerCase()
    .split(/\s+/)
    .filter((word) => word && word !== '-');
  const allows = (text) => (word) => (word.startsWith('-') ? !text.includes(word.slice(1)) : text.includes(word));
  return (...texts) => words.every(allows(texts.join(' ').toLowerCase()));
}

/** Each side that has a run, with its name and a test for its moments in view. */
function sidesInView() {
  const sides = state.runs.map((run, index) => ({ run, title: state.scenario.sides[index].title ?? '' }));
  return sides
    .filter(({ run }) => run)
    .map((side) => {
      const { from, to } = inView(side.run);
      return { ...side, sees: (at) => !state.zoomed || (from <= at && at <= to) };
    });
}

function matchingRequests({ run, title, sees }) {
  const { rows, kinds, objects, explanations } = run.timeline.requests;
  const matches = filter();
  const words = kinds.map((kind) => `${title} ${kind.slice(0, 4).join(' ')} ${kind[4] ? 'failed' : ''}`);
  const kept = rows.filter(([at, , kind, object, , , why]) => {
    return sees(at) && matches(words[kind], objects[object], explanations[why]);
  });
  return kept.map(([at, count, kind, object, micros, bytes, why]) => {
    return { run, title, at, count, kind: kinds[kind], object: objects[object], micros, bytes, why: explanations[why] };
  });
}

function requestsNote(requests) {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const all = timelines().map((timeline) => timeline.requests);
  const [total, kept] = [sum(all.map((one) => one.total)), sum(all.map((one) => one.rows.length))];
  const note = `${wholes.format(sum(requests.map((request) => request.count)))} of ${counted(total, 'request')}`;
  const sample = `. The page keeps ${wholes.format(kept)}, so counts by object or time are estimates. Charts count all.`;
  return kept < total ? note + sample : note;
}

const kindCells = ([client, verb, resource, result, failed]) => [
  client,
  verb,
  resource,
  failed ? `✕ ${result}` : result,
];
const sideColumn = (cell) => (state.runs.length > 1 ? [cell] : []);

// Each gives its column titles (`#` marks numbers), its items, the cells of an item, and a note.
const TABLES = {
  Totals(sides) {
    const totals = new Map();
    const requests = sides.map(matchingRequests);
    requests.forEach((ofSide, side) => {
      for (const { kind, count } of ofSide) {
        const key = kind.join('\n');
        if (!totals.has(key)) totals.set(key, { kind, counts: sides.map(() => 0) });
        totals.get(key).counts[side] += count;
      }
    });
    return {
      columns: ['Client', 'Verb', 'Resource', 'Result', ...sides.map(({ title }) => `#${title || 'Count'}`)],
      items: [...totals.values()].sort((a, b) => largest(b.counts) - largest(a.counts)),
      cells: ({ kind, counts }) => [...kindCells(kind), ...counts.map(wholes.format)],
      note: requestsNote(requests.flat()),
    };
  },

  Requests(sides) {
    const items = sides.flatMap(matchingRequests);
    const explained = items.some(({ why }) => why);
    const titles = ['#Time', 'Client', 'Verb', 'Resource', 'Result', '#Took', '#Size', 'Object'];
    const detailColumn = (cell) => (explained ? [cell] : []);
    return {
      columns: [...sideColumn('Side'), ...titles, ...detailColumn('Detail')],
      items,
      cells: ({ run, title, at, count, kind, object, micros, bytes, why }) => [
        ...sideColumn(title),
        moment(run, at),
        ...kindCells(kind),
        micros === null ? '' : duration(micros / 1000),
        bytes ? size(bytes) : '',
        count > 1 ? `${object} (1 of ${count} alike)` : object,
        ...detailColumn(why),
      ],
      note: requestsNote(items),
    };
  },

  Log(sides) {
    const matches = filter();
    const items = sides.flatMap(({ run, title, sees }) => {
      const rows = run.timeline.log.rows.filter(([at, who, text]) => sees(at) && matches(title, who, text));
      return rows.map((row) => ({ run, title, row }));
    });
    const logs = timelines().map(({ log }) => log);
    const cut = logs.some((log) => log.rows.length < log.total) ? '. The middle of the log is only in logs/.' : '';
    return {
      columns: [...sideColumn('Side'), '#Time', 'Operator', 'Line'],
      items,
      cells: ({ run, title, row: [at, who, text] }) => [
        ...sideColumn(title),
        moment(run, at),
        who,
        html('code', {}, text),
      ],
      note: `${wholes.format(items.length)} of ${counted(
        logs.reduce((sum, log) => sum + log.total, 0),
        'line',
      )}${cut}`,
    };
  },

  Steps(sides) {
    const matches = filter();
    const items = sides.flatMap(({ run, title }) => {
      const steps = lanesOf(run, 'Scenario').find((lane) => lane.title === 'steps')?.chart.spans ?? [];
      const kept = steps.filter((step) => (!state.zoomed || overlaps(inView(run))(step)) && matches(title, step.label));
      return kept.map((step) => [
        ...sideColumn(title),
        moment(run, step.from),
        duration(step.to - step.from),
        step.label,
        step.note,
      ]);
    });
    return { columns: [...sideColumn('Side'), '#Time', '#Took', 'Step', 'Where'], items, cells: (item) => item };
  },

  Versions(sides) {
    const matches = filter();
    const facts = sides.map(
      ({ run }) =>
        new Map([
          ...run.software.map(([name, ...rest]) => [name, rest.join(' ')]),
          ...run.vars.map(([name, value]) => [`$(${name})`, value]),
          ['run folder', run.folder],
        ]),
    );
    const items = unique(facts.flatMap((side) => [...side.keys()])).map((name) => [
      name,
      ...facts.map((side) => side.get(name)),
    ]);
    return {
      columns: ['What', ...sides.map(({ title }) => title || 'Version')],
      items: items.filter((item) => item.slice(1).some(Boolean) && matches(...item)),
      cells: ([name, ...values]) => [name, ...values.map((value) => html('code', {}, value))],
    };
  },
};

function drawTable(shown = PAGE_ROWS) {
  const { columns, items, cells: cellsOf, note } = TABLES[table.name](sidesInView());
  const look = (index) => (columns[index].startsWith('#') ? { class: 'number' } : {});
  const head = columns.map((title, index) => html('th', { scope: 'col', ...look(index) }, title.replace('#', '')));
  const rows = items.slice(0, shown).map((item) => {
    const row = cellsOf(item).map((cell, index) => html('td', look(index), cell));
    return html('tr', item.kind?.[4] ? { class: 'fail' } : {}, row);
  });
  const more = () => {
    drawTable(shown + 5 * PAGE_ROWS);
    byId('more')?.focus({ preventScroll: true });
  };
  replace(
    byId('table'),
    html('table', {}, html('thead', {}, html('tr', {}, head)), html('tbody', {}, rows)),
    items.length > shown && html('button', { id: 'more', click: more }, 'Show more'),
  );
  byId('table-note').textContent = note ?? '';
  for (const tab of byId('tabs').children) tab.setAttribute('aria-pressed', tab.textContent === table.name);
}

function tabs() {
  const show = (name) => () => {
    table.name = name;
    drawTable();
  };
  return Object.keys(TABLES).map((name) =>
    html('button', { id: `tab-${name.toLowerCase()}`, click: show(name) }, name),
  );
}
