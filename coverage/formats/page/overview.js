// The overview. The level that is open in the treemap narrows the lists too.

const MAX_CARDS = 4, UNRUN_ROWS = 8;
const capitalized = word => word[0].toUpperCase() + word.slice(1);
const hasRun = shown => shown.blocks.covered > 0;
const metricsOf = modules => ['blocks', 'branches', 'functions', 'lines']
  .filter(metric => modules.some(module => module.totals[metric].total));
const moduleAddress = module => addressWith({module: module.name, part: '', skip: '', rows: ''});

// The levels that the address opens, outermost first.
function findTrail({module: moduleName, part: partName, skip}) {
  const all = {name: 'All', members: leadingModules, blocks: sumOf(leadingModules, 'blocks'), place: {}};
  const module = findModule(moduleName) ?? (leadingModules.length === 1 ? leadingModules[0] : undefined);
  const trail = [
    leadingModules.length === 1 && module === leadingModules[0] ? undefined : all,
    module, module?.parts.find(each => each.name === partName),
  ].filter(Boolean);
  const isCut = skip > 0 && skip < membersOf(trail.at(-1)).length;
  return isCut ? [...trail, smallerOf(trail.at(-1), Math.floor(skip))] : trail;
}

const partsIn = node =>
  node.parts ?? (node.members ? node.members.flatMap(partsIn) : node.functions ? [node] : []);

// One module has a card for each metric; several have a card each.
function showCards() {
  const card = (title, ratio, ...more) =>
    element('div', {class: 'card'}, block(title), element('b', {}, percent(ratio)), more, bar(ratio));
  const [first] = leadingModules;
  replaceContent(byId('cards'), leadingModules.length === 1
    ? metricsOf([first]).map(metric => card(capitalized(metric), first.totals[metric], ' ', faint(fraction(first.totals[metric]))))
    : leadingModules.slice(0, MAX_CARDS).map(module => card(
      link(moduleAddress(module), module.name), module.blocks, ' ', faint(`${fraction(module.blocks)} blocks`))));
}

function showUnrun(level) {
  const parts = partsIn(level).length > 1 ? partsIn(level)
    : functionsIn(level).map(each => ({...each, functions: [each]}));
  const rows = parts.map(part => {
    const unrun = part.functions.filter(each => !hasRun(each));
    return {part, unrun, blocks: sumOf(unrun, 'blocks').total};
  }).filter(row => row.blocks).sort((a, b) => b.blocks - a.blocks).slice(0, UNRUN_ROWS);
  const item = ({part, unrun, blocks}) => {
    const total = part.functions.length;
    const facts = [
      total > 1 && (unrun.length < total ? `${number(unrun.length)} of ${number(total)} functions` : counted(total, 'function')),
      level.members?.[0].parts && part.module.name, part.hint,
    ];
    return element('li', {},
      link(total > 1 ? addressWith({...placeOf(part), skip: '', rows: ''}) : functionAddress(unrun[0]), shortName(part.name)),
      element('span', {class: 'number'}, number(blocks)),
      element('div', {class: 'hint'}, facts.filter(Boolean).join(' · ')));
  };
  replaceContent(byId('unrun'), rows.length ? rows.map(item) : element('li', {class: 'faint'}, 'Every function ran.'));
}

function showModules() {
  const unused = report.modules.slice(leadingModules.length);
  byId('modules-section').hidden = report.modules.length < 2;
  showTable(byId('modules'), [
    {title: 'Module', class: 'name', key: module => module.name, cell: module => link(moduleAddress(module), module.name)},
    ...metricsOf(leadingModules).map(metric => ratioColumn(capitalized(metric), module => module.totals[metric])),
  ], leadingModules, {sortKey: 'module-sort', rowsKey: 'module-rows'});
  replaceContent(byId('unused'), unused.length ? [
    'Unused, but for start-up and exit code: ', joined(unused.map(module => link(moduleAddress(module), module.name)), ', '),
  ] : []);
}

function showFunctions(level) {
  const text = bindField('filter', 'filter'), state = bindField('state', 'state');
  const stateOf = each => ({0: 'never', 1: 'full'})[share(each.blocks)] ?? 'partial';
  const all = functionsIn(level), modules = [...new Set(all.map(each => each.module))];
  const rows = all.filter(each => (!state || stateOf(each) === state) && describes(text, each));
  const where = each => each.line ? lineText(each.file, each.line) : each.module.name;
  byId('shown').textContent = `${number(rows.length)} in ${level.place && !level.isRest ? 'the modules that ran' : shortName(level.name)}`;
  showTable(byId('functions'), [
    {title: 'Function', class: 'name', key: each => each.name, cell: each => [link(functionAddress(each), each.name), hintOf(each)]},
    ...modules.length > 1 || all.some(each => each.line) ? [{title: 'Where', class: 'where', key: where, cell: where}] : [],
    numberColumn('Calls', each => each.calls),
    numberColumn('Blocks missed', each => each.blocks.total - each.blocks.covered),
    ...metricsOf(modules).filter(metric => metric !== 'functions')
      .map(metric => ratioColumn(capitalized(metric), each => each[metric])),
  ], rows, {order: '-blocks missed'});
}

function showOverview(address) {
  const trail = findTrail(address), level = trail.at(-1);
  showCards();
  replaceContent(byId('legend'), SHADES.map(shade => element('span', {class: `shade-${shade.name}`}, shade.label)));
  replaceContent(byId('trail'), joined(trail.map(node => node === level ? shortName(node.name)
    : link(addressWith({module: '', part: '', skip: '', rows: '', ...placeOf(node)}), shortName(node.name))), ' › '));
  drawTreemap(level);
  showUnrun(level);
  showModules();
  byId('growth-section').hidden = report.growth.length < 2;
  if (report.growth.length > 1) drawGrowth();
  showFunctions(level);
}
