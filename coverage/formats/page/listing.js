// One function, as annotated source or as disassembly.

const MAX_GAP = 30; // lines without code that are shown between two with code
const fileLines = new Map();

function linesOf(file) {
  if (!fileLines.has(file)) fileLines.set(file, readData(`file-${file}`)?.split(/\r?\n/));
  return fileLines.get(file);
}

const isOneSided = ([notTaken, taken]) => !notTaken !== !taken;

// `count` is undefined for a line without code.
function listingRow({place, count, text, branches = [], title, classes = []}) {
  const oneSided = branches.filter(isOneSided);
  const state = count === undefined ? '' : oneSided.length ? 'one-sided' : count ? 'hit' : 'miss';
  const note = branches.length > 1 ? `${oneSided.length} of ${branches.length} branches one-sided`
    : oneSided[0]?.[1] ? 'one-sided: always jumps' : 'one-sided: never jumps';
  const sides = branches.map(([notTaken, taken]) => `taken ${number(taken)}, not taken ${number(notTaken)}`);
  return element('tr', {class: [state, ...classes].join(' ').trim(), title},
    numberCell(place), numberCell(count === undefined ? '' : number(count)),
    element('td', {class: 'text'}, text),
    element('td', {class: 'sides', title: sides.join('\n')}, oneSided.length ? `◐ ${note}` : ''));
}

function sourceRows(lines, branchesAt, chosenLine) {
  const file = lines[0][0], text = linesOf(file), rows = [];
  let next = lines[0][1];
  for (const [, line, count] of lines) {
    if (line - next > MAX_GAP) rows.push(listingRow({place: '⋯', text: ''}));
    else for (; next < line; next++) rows.push(listingRow({place: next, text: text[next - 1] ?? ''}));
    rows.push(listingRow({
      place: line, count, text: text[line - 1] ?? '', branches: branchesAt.get(`${file}:${line}`),
      classes: chosenLine === `${file}:${line}` ? ['chosen'] : [],
    }));
    next = line + 1;
  }
  return rows;
}

// The function's own lines come first, then those of the code inlined into it.
function sourceListing(shown, code, chosenOffset) {
  const branchesAt = new Map();
  let chosenLine;
  for (const [, , insns, , branch] of code.blocks.filter(block => block[4])) {
    const key = `${branch[2]}:${branch[3]}`;
    branchesAt.set(key, [...branchesAt.get(key) ?? [], branch]);
    if (shown.offset + insns.at(-1)[0] === chosenOffset) chosenLine = key;
  }
  const isOwn = ([file, line]) => file === shown.file && line >= shown.line;
  return groupBy(code.lines, line => isOwn(line) || line[0]).filter(lines => linesOf(lines[0][0]))
    .sort((a, b) => isOwn(b[0]) - isOwn(a[0]))
    .flatMap(lines => [
      element('h3', {}, isOwn(lines[0]) || shown.file < 0 ? '' : 'Inlined from ', report.files[lines[0][0]]),
      element('table', {class: 'listing'}, sourceRows(lines, branchesAt, chosenLine)),
    ]);
}

function calleeNote(shown, callee) {
  if (callee === null) return [];
  const known = shown.module.functions[typeof callee === 'number' ? callee : -1];
  return ['  ', known ? element('a', {href: `#function/${known.id}`}, known.name)
                      : element('span', {class: 'faint'}, callee)];
}

function disassembly(shown, code, chosenOffset) {
  const start = BigInt(shown.module.link_base) + BigInt(shown.offset);
  return element('table', {class: 'listing'}, code.blocks.flatMap(
    ([blockCount, firstInput, insns, callee, branch]) => insns.map(([offset, text, count], index) => {
      const isLast = index === insns.length - 1;
      return listingRow({
        place: (start + BigInt(offset)).toString(16),
        count: count ?? blockCount,
        text: [text, ...isLast ? calleeNote(shown, callee) : []],
        branches: isLast && branch ? [branch] : [],
        title: firstInput === null ? undefined : `First reached by ${inputPaths.get(firstInput)}`,
        classes: [index ? '' : 'starts', shown.offset + offset === chosenOffset ? 'chosen' : ''],
      });
    })));
}

function functionHeading(shown) {
  const facts = [
    `${shown.module.name}+0x${shown.offset.toString(16)}`, `${number(shown.calls)} calls`,
    ...['blocks', 'branches', 'lines'].filter(metric => shown[metric].total)
      .map(metric => `${fraction(shown[metric])} ${metric}`),
    ...shown.firstInput === null ? [] : [`first reached by ${inputPaths.get(shown.firstInput)}`],
  ];
  return [element('h2', {}, shown.name), element('p', {class: 'faint'}, facts.join(' · '))];
}

function showFunction(shown, chosenOffset, wantsDisassembly = false) {
  const code = readData(`code-${shown.id}`);
  const content = functionHeading(shown);
  if (code) {
    const source = sourceListing(shown, code, chosenOffset);
    const onclick = () => showFunction(shown, chosenOffset, !wantsDisassembly);
    if (source.length)
      content.push(element('button', {id: 'switch', onclick}, wantsDisassembly ? 'Show source' : 'Show disassembly'));
    content.push(...source.length && !wantsDisassembly ? source : [disassembly(shown, code, chosenOffset)]);
  } else {
    content.push(element('p', {}, 'The code of this function was left out to keep the page small. ' +
      'A larger --page-budget, or a narrower scope, brings it in.'));
  }
  byId('function-view').replaceChildren(...content);
  byId('function-view').querySelector('.chosen')?.scrollIntoView({block: 'center'});
}
