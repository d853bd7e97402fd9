// The frontier, as formats/html_frontier.c writes it.

let frontierData;

const kindText = kind => kind.replace('_', ' ');
const holderOf = ([module, offset]) => functionAt(report.modules[module], offset);
const placeText = ([module, offset, file, line]) =>
  line ? lineText(file, line) : addressText(report.modules[module], offset);
const placeLink = (place, text, choice) => link(offsetAddress(holderOf(place), place[1], choice), text);
const siteCount = entry => sum(Object.values(entry.risks));

// A list of thousands is made only when it is opened.
function alikeList({alike}) {
  const item = place => block(placeLink(place, placeText(place)), ' ', faint(shortName(holderOf(place).name)));
  const ontoggle = ({target}) => target.children.length === 1 && fill(target, {}, alike.map(item));
  return alike.length
    ? element('details', {ontoggle}, element('summary', {}, `${number(alike.length)} more to the same code`)) : [];
}

function branchCell(entry) {
  const holder = holderOf(entry.place);
  return [
    placeLink(entry.place, holder.name), hintOf(holder),
    block(faint(`${holder.module.name} ${placeText(entry.place)}`)), alikeList(entry),
  ];
}

function guardCell({place: [, , file, line], guard, went, count, cause, solver, changed, input}) {
  const source = line && linesOf(file)?.[line - 1];
  const way = {'taken': 'always jumps', 'not-taken': 'never jumps', 'indirect': 'a switch with cases left'}[went];
  const fact = (title, ...content) => block(faint(`${title} `), content);
  return [
    source ? block(element('code', {}, source.trim())) : [],
    block(element('code', {}, [guard.compare, guard.branch].filter(Boolean).join('; ')), ' ',
      faint(`${way} (${number(count)}×)${guard.after ? `, after ${shortName(guard.after)}` : ''}`)),
    cause ? fact('Decided by', cause) : [], solver ? fact('Solver:', solver) : [],
    changed ? fact('Changed blocks, here and behind:', number(changed)) : [],
    input ? fact('Input', inputOf(input)) : [],
  ];
}

function nearestCell(entry) {
  const kinds = Object.entries(entry.risks).map(([kind, count]) => `${number(count)} ${kindText(kind)}`);
  return [
    entry.nearest.map(([kind, place]) => element('div', {class: 'site'},
      placeLink(place, `${kindText(kind)} at ${placeText(place)}`, {risk: kind}))),
    entry.nearest.length < siteCount(entry) ? block(faint(`In all: ${kinds.join(', ')}`)) : [],
  ];
}

const FRONTIER_COLUMNS = [
  {title: 'Branch', class: 'name branch', key: entry => holderOf(entry.place).name, cell: branchCell},
  {title: 'Guard', class: 'name guard', key: entry => entry.cause ?? '~', cell: guardCell},
  numberColumn('Blocks behind', entry => entry.blocks),
  numberColumn('Risky sites', siteCount),
  {title: 'Nearest sites', class: 'name', key: entry => entry.nearest[0]?.[0] ?? '~', cell: nearestCell},
];

const SEED_COLUMNS = [
  {title: 'Seed', class: 'name', key: seed => seed.input, cell: seed => inputOf(seed.input)},
  numberColumn('One-sided branches', seed => seed.branches),
  numberColumn('Score', seed => seed.score),
];

const FRONTIER_LISTS = {
  branches: {title: 'Branches', about: 'Each went only one way. Those with the most risky code behind the other come first.'},
  settings: {title: 'Settings to vary', about: 'No input byte flows into these branches: try other options or another environment.'},
  seeds: {title: 'Best seeds', about: 'The score is the mean number of risky sites behind the one-sided branches of a seed.'},
};

function showFrontier(address) {
  const data = frontierData ??= readData('frontier-data');
  const list = Object.hasOwn(FRONTIER_LISTS, address.list) ? address.list : 'branches';
  const text = bindField('frontier-filter', 'filter').toLowerCase();
  replaceContent(byId('lists'), Object.entries(FRONTIER_LISTS).map(([name, {title}]) => element('a', {
    href: addressOf({view: 'frontier', list: name, filter: address.filter}), 'aria-current': name === list ? 'page' : undefined,
  }, `${title} (${number(data[name].length)})`)));
  byId('about-list').textContent = FRONTIER_LISTS[list].about;
  const fits = row => row.place && describes(text, holderOf(row.place)) ||
    [row.input, row.cause].some(each => each?.toLowerCase().includes(text));
  showTable(byId('entries'), list === 'seeds' ? SEED_COLUMNS : FRONTIER_COLUMNS, data[list].filter(fits));
}
