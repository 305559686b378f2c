// The list of scenarios, the heading, and the start of it all.

const scenarios = data.scenarios.toSorted((a, b) => SEVERITY[b.verdict] - SEVERITY[a.verdict]);

/** A name may stand for both a `run` and a `verify`. */
function anchor(scenario) {
  const isFirst = scenarios.find(({ name }) => name === scenario.name) === scenario;
  return `#${encodeURIComponent(scenario.name)}${isFirst ? '' : '/2'}`;
}

function drawNavigation() {
  const tally = unique(scenarios.map(({ word }) => word)).map((word) => {
    return `${scenarios.filter((scenario) => scenario.word === word).length} ${word}`;
  });
  const links = scenarios.map((scenario) => {
    const { name, verdict, word } = scenario;
    const glyph = data.judged && html('span', { class: 'glyph' }, GLYPHS[verdict]);
    const said = data.judged && verdict !== 'pass' && html('small', {}, word);
    return html('a', { class: verdict, href: anchor(scenario) }, glyph, html('span', {}, name), said);
  });
  replace(byId('scenarios'), data.judged && html('p', {}, tally.join(', ')), links);
  byId('scenarios').hidden = scenarios.length < 2;
}

function drawHeading() {
  const { name, verdict, word, reason, description, reference, file, caveats, sides } = state.scenario;
  const runs = state.runs.filter(Boolean);
  const started = new Date(runs[0]?.started ?? 0).toISOString().slice(0, 16).replace('T', ' ');
  const link = /^https?:\/\//.test(reference)
    ? html('a', { href: reference, rel: 'noreferrer' }, reference)
    : reference;
  const facts = [file, runs[0]?.provider, runs[0]?.started && `${started} UTC`, link].filter(Boolean);
  const isIncomplete = sides.some((side) => side.runs.some((run) => !run.complete));
  const notices = [
    isIncomplete && 'Incomplete: a run was cut short. This shows what it had recorded by then.',
    ...runs.map(({ timeline }) => timeline.trouble),
  ];
  replace(
    byId('heading'),
    html('h1', {}, data.judged && pill(verdict, word), name),
    description && html('p', { class: 'description' }, description),
    data.judged && reason && html('p', {}, reason),
    html('p', { class: 'muted' }, facts.flatMap((fact) => [' · ', fact]).slice(1)),
    caveats.length > 0 && html('p', { class: 'muted' }, caveats.join(' ')),
    notices.filter(Boolean).map((notice) => html('p', { class: 'notice inconclusive' }, notice)),
  );
}

function drawScenario() {
  drawHeading();
  drawTimeline();
  setView();
}

/** Shows the scenario that the address names, or else the worst. */
function route() {
  const index = Math.max(
    scenarios.findIndex((scenario) => anchor(scenario) === location.hash),
    0,
  );
  state.scenario = scenarios[index];
  state.runs = state.scenario.sides.map(({ runs }) => runs.find((run) => run.odd) ?? runs[0]);
  byId('scenarios')
    .querySelectorAll('a')
    .forEach((link, turn) => link.setAttribute('aria-current', turn === index));
  drawScenario();
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
}

function start() {
  byId('plain').hidden = true;
  byId('page').hidden = false;
  drawNavigation();
  replace(byId('tabs'), tabs());
  replace(
    byId('footer'),
    data.command && ['To repeat this:', html('pre', { class: 'card' }, data.command)],
    html('span', {}, `Written by kubefault ${data.version}.`),
  );
  byId('zoom-in').addEventListener('click', KEYS['+']);
  byId('zoom-out').addEventListener('click', KEYS['-']);
  byId('zoom-reset').addEventListener('click', KEYS[0]);
  byId('theme').addEventListener('click', switchTheme);
  byId('filter').addEventListener('input', () => drawTable());
  addEventListener('keydown', onKey);
  addEventListener('hashchange', route);
  addEventListener('resize', drawPlots);
  route();
}

if (scenarios.length) start();
