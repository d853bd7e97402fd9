// A function's code as rows of source or of disassembly. A row has its `node`, the `choice` that puts
// it in the address, its `count` and its `insns`.

const MAX_GAP = 30; // lines without code that are shown between two with code
const MAX_VALUES = 6; // of one case

const lineKey = ({file, line}) => `${file}:${line}`;

// Undoes the packing of formats/html_code.c. Undefined if the function's code was left out.
function readCode(shown) {
  const data = readData(`code-${shown.id}`);
  if (!data) return undefined;
  let held = {count: 0, place: [0, 0]};
  const insns = data.insns.map(([distance, text, notes = {}], index) => {
    held = {count: held.count, place: held.place, input: held.input, ...notes};
    const [file, line] = held.place;
    return {...held, index, text, file, line, offset: shown.offset + distance, startsBlock: 'input' in notes, chosenBy: []};
  });
  const byOffset = new Map(insns.map(insn => [insn.offset, insn])), byLine = groupBy(insns, lineKey);
  for (const insn of insns) {
    insn.cases &&= insn.cases.map(([offset, count, values]) => ({offset, count, values, jump: insn, to: byOffset.get(offset)}));
    for (const each of insn.cases ?? []) each.to?.chosenBy.push(each);
  }
  const lines = data.lines.map(([file, line, count]) => ({file, line, count, insns: byLine.get(lineKey({file, line})) ?? []}));
  return {shown, insns, byOffset, lines};
}

// Where a conditional branch can go: on, or to its target.
const waysOf = (code, insn) => [
  {to: code.insns[insn.index + 1], count: insn.sides[0]}, {to: code.byOffset.get(insn.to), count: insn.sides[1]},
];

const isOneSided = insn => insn.sides && !insn.sides[0] !== !insn.sides[1];
const isMissed = each => each.jump.count && !each.count;
const missedCases = insn => insn.cases?.filter(isMissed) ?? [];

function caseText({values}) {
  if (values === 'default') return 'default';
  const text = value => value >= 32 && value < 127 ? `${value} '${String.fromCharCode(value)}'`
    : value > 255 ? `0x${value.toString(16)}` : value;
  const more = values.length > MAX_VALUES ? ` and ${values.length - MAX_VALUES} more` : '';
  return `case ${values.slice(0, MAX_VALUES).map(text).join(', ')}${more}`.trim();
}

function switchNote(insns) {
  const missed = insns.flatMap(missedCases).length, total = insns.flatMap(insn => insn.cases ?? []).length;
  return missed ? `${missed} of ${total} cases never chosen` : '';
}

// `count` is undefined for a line without code. `note` tells of a way that was never taken.
function listingRow(shown, {label, choice, count, insns = [], content, note = '', remark = '', classes = ''}) {
  const state = count === undefined ? '' : note ? 'one-sided' : count ? 'hit' : 'miss';
  const anchor = element('a', {class: 'place', href: functionAddress(shown, choice), tabindex: -1}, label);
  const node = element('div', {class: `row ${state} ${classes}`},
    anchor, element('span', {class: 'count'}, count === undefined ? '' : number(count)),
    element('span', {class: 'text'}, content),
    note || remark ? element('span', {class: 'note'}, [note && `◐ ${note}`, remark].filter(Boolean).join(' · ')) : []);
  return {node, anchor, label, choice, count, insns, note};
}

function sourceNote(code, {file, line, insns}) {
  const branches = insns.filter(insn => insn.sides), oneSided = branches.filter(isOneSided).length;
  if (switchNote(insns) || !oneSided) return switchNote(insns);
  return judgeCondition(code, file, line) ??
    (branches.length > 1 ? `${oneSided} of ${branches.length} branches one-sided` : 'one-sided');
}

const hasCaseLabel = text => /^\s*(case\b.*|default\s*):/.test(text ?? '');

// The switch, if `line` has the first code of one of its cases. `coded` has the lines with code.
function switchOfCase(text, coded, line) {
  let label = line;
  while (label && !hasCaseLabel(text[label - 1]) && (label === line || !coded.has(label))) label--;
  if (!hasCaseLabel(text[label - 1]) || label < line && coded.has(label)) return undefined;
  const depth = indentOf(text[label - 1]);
  const isOuter = each => each.line < label && /^\s*switch\b/.test(text[each.line - 1]) && indentOf(text[each.line - 1]) <= depth;
  return [...coded.values()].findLast(isOuter);
}

// A table tells even of a case that the one before falls into. A switch without one is a chain of
// branches, and its case was not chosen if its code never ran.
function isMissedCase(text, coded, {line, count, insns}) {
  const ways = insns.flatMap(insn => insn.chosenBy);
  if (count && !(ways.length && ways.every(isMissed))) return false;
  return switchOfCase(text, coded, line)?.count > 0;
}

const lineChoice = ({file, line}) => ({file: baseName(report.files[file]), line});

function sourceRows(code, lines) {
  const {file} = lines[0], text = linesOf(file), rows = [];
  const coded = new Map(lines.map(each => [each.line, each]));
  const common = lines.reduce((least, each) => Math.min(least, indentOf(text[each.line - 1] ?? '')), Infinity);
  function add(line, more) {
    const whole = text[line - 1] ?? '', indent = Math.max(0, indentOf(whole) - common);
    const content = element('span', {class: 'source', style: `--indent: ${indent}`}, whole.trimStart());
    rows.push({file, ...listingRow(code.shown, {label: line, choice: lineChoice({file, line}), content, ...more})});
  }
  let next = lines[0].line;
  for (const each of lines) {
    const isFar = each.line - next > MAX_GAP;
    for (; !isFar && next < each.line; next++) add(next);
    add(each.line, {
      count: each.count, insns: each.insns, note: sourceNote(code, each), classes: isFar ? 'after-gap' : '',
      remark: isMissedCase(text, coded, each) ? 'case never chosen' : '',
    });
    next = each.line + 1;
  }
  return rows;
}

// Sections, each with a `title` and `rows`: the function's own lines, then those inlined into it.
function sourceSections(code) {
  const {shown} = code;
  const isOwn = ({file, line}) => shown.line > 0 && file === shown.file && line >= shown.line;
  return [...groupBy(code.lines, each => isOwn(each) || each.file).values()].filter(lines => linesOf(lines[0].file))
    .sort((a, b) => isOwn(b[0]) - isOwn(a[0]))
    .map(lines => ({
      title: `${isOwn(lines[0]) || !shown.line ? '' : 'Inlined from '}${report.files[lines[0].file]}`,
      rows: sourceRows(code, lines),
    }));
}

const insnAddress = (shown, offset) => offsetAddress(shown, offset, {show: 'disassembly'});

// The address of code becomes a link, and what any address stands for follows the instruction.
function insnContent(shown, {text, to, name, string}) {
  const comment = (...content) => [' ', element('span', {class: 'comment'}, content)];
  if (string !== undefined) return [text, comment(JSON.stringify(string))];
  if (name) {
    const [known] = functionsNamed(name);
    return [text, comment(known ? link(functionAddress(known), name) : name)];
  }
  const holder = to && functionAt(shown.module, to);
  if (!holder) return text;
  const href = holder !== shown && to === holder.offset ? functionAddress(holder) : insnAddress(holder, to);
  const [, before, address, after] = text.match(/^(.*?)((?:0x[0-9a-f]+)?)(\]?)$/);
  const content = [before, address ? link(href, address) : [], after];
  if (holder === shown && address) return content;
  return [content, comment(element('a', {href, tabindex: address ? -1 : undefined}, shortName(holder.name)),
    holder.hint && ` ${holder.hint}`)];
}

function disassemblySections(code) {
  const {shown} = code;
  const rowOf = insn => listingRow(shown, {
    label: addressText(shown.module, insn.offset).slice(2), count: insn.count, insns: [insn],
    choice: {at: addressText(shown.module, insn.offset), show: 'disassembly'},
    content: insnContent(shown, insn), classes: insn.startsBlock ? 'starts' : '',
    note: isOneSided(insn) ? insn.sides[1] ? 'always jumps' : 'never jumps' : switchNote([insn]),
    remark: [...new Set(insn.chosenBy.map(each => `${caseText(each)}${isMissed(each) ? ' never chosen' : ''}`))].join(' · '),
  });
  const isCold = insn => insn.offset < shown.offset || insn.offset >= shown.end;
  return [...groupBy(code.insns, isCold)].map(([cold, insns]) =>
    ({title: cold ? 'Cold part, which the compiler moved away as unlikely' : '', rows: insns.map(rowOf)}));
}
