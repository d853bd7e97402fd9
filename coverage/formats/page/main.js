// The overview, the frontier, and the way between the views.

const PAGE_ROWS = 100;
const capitalized = word => word[0].toUpperCase() + word.slice(1);
const metrics = Object.keys(report.totals).filter(metric => report.totals[metric].total);

function showHeader() {
  const names = report.modules.map(module => module.name);
  const title = `Coverage of ${names.length > 3 ? `${names.length} modules` : names.join(', ')}`;
  document.title = byId('title').textContent = title;
  const notes = {
    runs: report.runs.runs === 1 ? 'run' : 'runs', crashes: 'crashed', timeouts: 'timed out',
    skipped: 'skipped', not_run: 'not run (interrupted)', inferred: 'with inferred block counts',
    gaps: 'gaps in the trace', generated: 'ran generated code, which is not covered',
  };
  byId('runs').textContent = Object.keys(notes).filter(key => report.runs[key])
    .map(key => `${number(report.runs[key])} ${notes[key]}`).join(' · ');
}

function functionTable() {
  const missed = numberColumn('Blocks missed', each => each.blocks.total - each.blocks.covered);
  const show = sortableTable(byId('functions'), [
    {
      title: 'Function', class: 'name wide', key: each => each.name,
      cell: each => nameCell(each.name, element('a', {href: `#function/${each.id}`}, each.name)),
    },
    textColumn('Where', each => each.file < 0 ? each.module.name : `${baseName(report.files[each.file])}:${each.line}`),
    numberColumn('Calls', each => each.calls),
    missed,
    ...metrics.filter(metric => metric !== 'functions')
      .map(metric => ratioColumn(capitalized(metric), each => each[metric])),
  ], {column: missed, descending: true});
  const stateOf = each => ({0: 'never', 1: 'full'})[share(each.blocks)] ?? 'partial';
  const searchText = each =>
    each.searchText ??= `${each.name}\n${each.module.name}\n${report.files[each.file] ?? ''}`.toLowerCase();
  function update(limit) {
    const wanted = byId('filter').value.toLowerCase(), state = byId('state').value;
    const rows = functions.filter(each =>
      (state === 'all' || stateOf(each) === state) && (!wanted || searchText(each).includes(wanted)));
    show(rows, limit);
    byId('shown').textContent = `${number(Math.min(limit, rows.length))} of ${number(rows.length)}`;
    byId('more').hidden = limit >= rows.length;
    byId('more').onclick = () => update(limit * 2);
  }
  byId('filter').oninput = byId('state').onchange = () => update(PAGE_ROWS);
  update(PAGE_ROWS);
}

function showOverview() {
  byId('totals').append(...metrics.map(metric => element('div', {class: 'total'},
    capitalized(metric), ' ', element('small', {}, fraction(report.totals[metric])),
    element('b', {}, percent(report.totals[metric])), bar(report.totals[metric]))));
  byId('growth-section').hidden = !report.growth.length;
  byId('modules-section').hidden = report.modules.length < 2;
  byId('legend').append(...SHADES.map(shade => element('span', {style: shade.style}, shade.label)));
  drawTreemap([group('All', functions)]);
  if (report.growth.length) drawGrowth();
  sortableTable(byId('modules'), [
    textColumn('Module', module => module.name),
    ...metrics.map(metric => ratioColumn(capitalized(metric), module => module.totals[metric])),
  ])(report.modules);
  functionTable();
}

function placeLink(place, text) {
  const offset = Number(place.offset);
  const holder = report.modules.find(module => module.build_id === place.build_id)
    .functions.findLast(each => each.offset <= offset);
  return element('a', {href: `#function/${holder.id}/${offset}`}, text);
}

const placeText = place =>
  place.file ? `${baseName(place.file)}:${place.line}` : `${place.module}+${place.offset}`;

function guardCell({guard, went, count}) {
  const text = [guard.compare, guard.branch].filter(Boolean).join('; ');
  const way = {'taken': 'always taken', 'not-taken': 'never taken', 'indirect': 'a switch with cases left'}[went];
  const note = `${way} (${number(count)}×)` +
    (guard.after ? `, after ${guard.after}` : '');
  return nameCell(`${text}\n${note}`, element('code', {}, text), element('div', {class: 'faint'}, note));
}

function risksCell({behind}) {
  const kinds = Object.entries(behind.risks).filter(([, count]) => count)
    .map(([kind, count]) => `${number(count)} ${kind.replace('_', ' ')}`).join(', ');
  return nameCell(kinds, kinds, element('div', {},
    behind.nearest.flatMap(site => [placeLink(site.place, placeText(site.place)), ' '])));
}

function verdictCell({verdict}) {
  if (!verdict) return nameCell('', '');
  const bytes = verdict.bytes.map(([first, last]) => first === last ? first : `${first}–${last}`).join(', ');
  const what = [bytes && `bytes ${bytes}${verdict.more_bytes ? ' and more' : ''}`, verdict.size && 'the size']
    .filter(Boolean).join(' and ');
  const values = [verdict.seen && `seen ${verdict.seen}`, verdict.wanted && `wanted ${verdict.wanted}`]
    .filter(Boolean).join(', ');
  return nameCell(`${what}\n${values}`, `${what}: ${verdict.solver}`, element('div', {class: 'faint'}, values));
}

function branchTable(id, branches, cause) {
  sortableTable(byId(id), [
    {
      title: 'Branch', key: ({place}) => place.function,
      cell: ({place, alike}) => nameCell(place.function, placeLink(place, place.function),
        element('div', {class: 'faint'}, placeText(place) + (alike ? `, and ${number(alike)} alike` : ''))),
    },
    {title: 'Guard', class: 'name wide', key: branch => branch.guard.compare, cell: guardCell},
    cause,
    numberColumn('Blocks behind', branch => branch.behind.blocks),
    numberColumn('Risky sites', branch => branch.behind.risky_sites),
    {title: 'Kinds, and the nearest', key: branch => branch.behind.risky_sites, cell: risksCell},
    {title: 'Input', key: row => row.input ?? '', cell: row => nameCell(row.input ?? '', baseName(row.input ?? '-'))},
  ])(branches);
}

function showFrontier() {
  const {branches, settings, seeds, one_sided: oneSided} = report.frontier;
  byId('one-sided').textContent = `${number(branches.length)} of ${number(oneSided)} with a way that they never took`;
  branchTable('branches', branches, {title: 'Decided by', key: row => row.verdict?.solver ?? '', cell: verdictCell});
  byId('settings-section').hidden = !settings.length;
  branchTable('settings', settings, textColumn('Set by', row => row.setting ?? ''));
  byId('seeds-section').hidden = !seeds.length;
  sortableTable(byId('seeds'), [
    textColumn('Seed', seed => seed.input),
    numberColumn('One-sided branches', seed => seed.branches),
    numberColumn('Score', seed => seed.score),
  ])(seeds);
}

// Each is drawn when it is first seen, as the charts need to know their size.
const undrawn = {overview: showOverview, frontier: showFrontier};

function route() {
  const [name, id = '', offset] = location.hash.slice(1).split('/');
  const [moduleIndex, index] = id.split('-').map(Number);
  const shown = name === 'function' && report.modules[moduleIndex]?.functions[index];
  const view = shown ? 'function' : name === 'frontier' ? name : 'overview';
  for (const each of ['overview', 'frontier', 'function']) byId(`${each}-view`).hidden = each !== view;
  for (const link of document.querySelectorAll('nav a'))
    link.classList.toggle('current', link.dataset.view === view);
  undrawn[view]?.();
  delete undrawn[view];
  if (view !== 'overview') scrollTo(0, 0);
  if (shown) showFunction(shown, Number(offset));
}

showHeader();
addEventListener('hashchange', route);
route();
