// The view of one function: its listing, the row that is chosen, and the keys that choose another.

// What is on the screen. It is kept while only the chosen row changes, as a listing can be long.
let listing = {rows: []};

function functionHeading(shown) {
  const facts = [
    `${shown.module.name} ${addressText(shown.module, shown.offset)}`, counted(shown.calls, 'call'),
    ...['blocks', 'branches', 'lines'].filter(metric => shown[metric].total)
      .map(metric => `${fraction(shown[metric])} ${metric}`),
  ];
  return [element('h2', {}, shown.name), hintOf(shown), element('p', {class: 'faint'}, facts.join(' · '))];
}

function drawListing(sections) {
  const rows = sections.flatMap(section => section.rows);
  const widest = key => rows.reduce((most, row) => Math.max(most, key(row).length), 1);
  byId('listing').style = `--place: ${widest(row => String(row.label))}ch; --count: ${widest(row => number(row.count ?? 0))}ch`;
  replaceContent(byId('listing'), sections.map(section => [
    section.title ? element('h3', {}, section.title) : [], section.rows.map(row => row.node),
  ]));
  return rows;
}

// The row that stands for an instruction, or for a line.
const rowOfInsn = (rows, insn) => insn && rows.find(row => row.insns.includes(insn));
const rowOfLine = (rows, {file, line}) =>
  rows.find(row => row.choice.line === Number(line) && (!file || row.choice.file === file));

// A link to where a way leads, in the kind of listing that is shown if it can be.
function wayLink(to) {
  const row = rowOfInsn(listing.rows, to), {shown} = listing.code;
  return row?.choice.line && row !== listing.chosen ? link(row.anchor.hash, `line ${row.label}`)
    : link(insnAddress(shown, to.offset), addressText(shown.module, to.offset));
}

function branchFacts(insn) {
  const [fell, jumped] = waysOf(listing.code, insn).map(way => way.count);
  const missed = isOneSided(insn) && waysOf(listing.code, insn).find(way => !way.count).to;
  const {shown} = listing.code;
  return block(element('code', {}, listing.isSource ? link(insnAddress(shown, insn.offset), insn.text) : insn.text),
    ` jumped ${number(jumped)}×, fell through ${number(fell)}×`, missed ? ['; never went to ', wayLink(missed)] : []);
}

function caseFacts(insn) {
  const item = each => [caseText(each), each.to ? [' (', wayLink(each.to), ')'] : []];
  const rank = ({values}) => values === 'default' ? Number.MAX_VALUE : values[0] ?? 0;
  const cases = missedCases(insn).sort((a, b) => rank(a) - rank(b));
  return block('Never chosen: ', joined(cases.map(each => element('span', {}, item(each))), '; '));
}

// The first input to come to the row's first open decision, or else to any of its code.
function inputFacts({insns, count}) {
  const open = insns.filter(insn => isOneSided(insn) || missedCases(insn).length);
  const inputs = (open.length ? open.slice(0, 1) : insns).filter(insn => insn.count && insn.input !== null);
  if (!count || !inputs.length) return [];
  return block('First reached by ', inputOf(inputPaths.get(Math.min(...inputs.map(insn => insn.input)))));
}

function showDetails(row, risk) {
  byId('details').hidden = !row;
  if (!row) return;
  const facts = [
    row.count === undefined ? 'no code' : row.count ? `ran ${number(row.count)}×` : 'never ran',
    row.note, risk && `risky site: ${kindText(risk)}`,
  ];
  const branches = row.insns.filter(insn => insn.sides && insn.count);
  replaceContent(byId('details'),
    block(element('b', {}, row.choice.line ? `${row.choice.file}:${row.label}` : row.choice.at), ' ',
      facts.filter(Boolean).join(' · '), ' ', copyButton('Copy link', location.href)),
    inputFacts(row),
    row.insns.filter(insn => missedCases(insn).length).map(caseFacts),
    (branches.some(isOneSided) ? branches.filter(isOneSided) : branches).map(branchFacts));
}

// The same place in the other kind of listing.
function otherListingAddress(row, insn) {
  const {code, isSource} = listing;
  insn ??= row?.insns.find(isOneSided) ?? row?.insns[0];
  if (isSource) return insn ? insnAddress(code.shown, insn.offset) : functionAddress(code.shown, {show: 'disassembly'});
  return rowOfInsn(listing.sourceRows, insn) ? offsetAddress(code.shown, insn.offset) : functionAddress(code.shown);
}

function openFunction(shown) {
  const code = readCode(shown), source = code ? sourceSections(code) : [];
  listing = {shown, code, source, sourceRows: source.flatMap(section => section.rows), rows: []};
}

function showProblem(...content) {
  listing = {rows: []};
  replaceContent(byId('heading'), content);
  byId('listing').replaceChildren();
  byId('tools').hidden = byId('details').hidden = true;
}

// Gives the node that the reader should see, if one is chosen.
function showFunction(address) {
  const [shown, offset] = findFunction(address);
  if (!shown) return showProblem(element('h2', {}, address.name ?? 'Unknown function'),
    element('p', {}, 'This report has no such function. The link may be from another build or scope.'));
  if (listing.shown !== shown) openFunction(shown);
  if (!listing.code) return showProblem(functionHeading(shown), element('p', {},
    'The code of this function was left out to keep the page small. A larger --page-budget, or a narrower scope, brings it in.'));
  const insn = listing.code.byOffset.get(offset), hasSource = listing.source.length > 0;
  const isSource = hasSource && address.show !== 'disassembly' && (!insn || Boolean(rowOfInsn(listing.sourceRows, insn)));
  if (listing.isSource !== isSource) {
    replaceContent(byId('heading'), functionHeading(shown));
    byId('listed').textContent = shortName(shown.name);
    listing.rows = drawListing(isSource ? listing.source : disassemblySections(listing.code));
    listing.isSource = isSource;
  }
  listing.chosen?.node.classList.remove('chosen');
  const row = listing.chosen = rowOfInsn(listing.rows, insn) ?? rowOfLine(listing.rows, address);
  row?.node.classList.add('chosen');
  byId('tools').hidden = false;
  byId('switch').hidden = !hasSource;
  byId('switch').href = otherListingAddress(row, insn);
  byId('switch').firstChild.textContent = isSource ? 'Disassembly ' : 'Source ';
  const open = listing.rows.filter(each => each.note), position = open.indexOf(row) + 1;
  byId('position').textContent = `${position ? `${number(position)} of ` : ''}${number(open.length)} one-sided`;
  byId('next').disabled = byId('previous').disabled = !open.length;
  showDetails(row, address.risk);
  return row?.anchor;
}

// Chooses the next row that is wanted, in either direction, and round the end. With none chosen, it
// starts from the top of the screen.
function stepRows(direction, isWanted) {
  const {rows, chosen} = listing;
  const top = () => rows.findIndex(row => row.node.getBoundingClientRect().top >= 0);
  const from = chosen ? rows.indexOf(chosen) : Math.max(0, top()) - (direction > 0);
  for (let distance = 1; distance <= rows.length; distance++) {
    const row = rows.at((from + direction * distance) % rows.length);
    if (!isWanted(row)) continue;
    history.replaceState(history.state, '', row.anchor.hash);
    return reveal(showAddress());
  }
  return undefined;
}

const FUNCTION_KEYS = {
  n: () => stepRows(1, row => row.note),
  p: () => stepRows(-1, row => row.note),
  j: () => stepRows(1, row => row.count !== undefined),
  k: () => stepRows(-1, row => row.count !== undefined),
  d: () => byId('switch').hidden || byId('switch').click(),
  c: () => byId('details').querySelector('.path + .copy')?.click(),
};

for (const [id, key] of [['next', 'n'], ['previous', 'p']]) {
  byId(id).onclick = () => {
    FUNCTION_KEYS[key]();
    byId(id).focus({preventScroll: true});
  };
}

// A click anywhere on a row chooses it, unless it selects text.
byId('listing').onclick = ({target}) => {
  if (!target.closest('a') && getSelection().isCollapsed) target.closest('.row')?.firstChild.click();
};
