// The report's data, as formats/html.c writes it.
'use strict';

const byId = id => document.getElementById(id);
const readData = id => byId(id) && JSON.parse(byId(id).textContent);
const report = readData('report');
const inputPaths = new Map(report.inputs);
const leadingModules = report.modules.slice(0, report.leading_modules);

function groupBy(members, keyOf) {
  const groups = new Map();
  for (const member of members) {
    const key = keyOf(member);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(member);
  }
  return groups;
}

const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const sumOf = (members, metric) =>
  ({covered: sum(members.map(each => each[metric].covered)), total: sum(members.map(each => each[metric].total))});

function readFunction(module, id, row) {
  const [name, hint, part, offset, end, coldOffset, coldEnd, calls, file, line] = row;
  const ratioAt = at => ({covered: row[at], total: row[at + 1]});
  return {
    id, module, name, hint, part, offset, end, coldOffset, coldEnd, calls, file, line,
    blocks: ratioAt(10), branches: ratioAt(12), lines: ratioAt(14),
  };
}

function readPart(module, row, members) {
  const [head, sample] = Array.isArray(row) ? row.map(index => module.functions[index]) : [];
  return {module, name: head?.name ?? row, hint: sample?.hint ?? '', functions: members, blocks: sumOf(members, 'blocks')};
}

report.modules.forEach((module, moduleIndex) => {
  module.blocks = module.totals.blocks;
  module.functions = module.functions.map((row, index) => readFunction(module, `${moduleIndex}-${index}`, row));
  module.parts = [...groupBy(module.functions, each => each.part)]
    .map(([index, members]) => readPart(module, module.parts[index], members));
});

const holds = (shown, offset) =>
  offset >= shown.offset && offset < shown.end || offset >= shown.coldOffset && offset < shown.coldEnd;

function functionAt(module, offset) {
  const {functions} = module;
  let low = 0, high = functions.length;
  while (low < high) {
    const middle = low + high >> 1;
    if (functions[middle].offset <= offset) low = middle + 1;
    else high = middle;
  }
  return low && holds(functions[low - 1], offset) ? functions[low - 1] : functions.find(each => holds(each, offset));
}

let functionsByName;
const functionsNamed = name =>
  (functionsByName ??= groupBy(report.modules.flatMap(module => module.functions), each => each.name)).get(name) ?? [];

const fileLines = new Map();

// Undefined if the page does not have the file's text.
function linesOf(file) {
  if (!fileLines.has(file)) fileLines.set(file, readData(`file-${file}`)?.split(/\r?\n/));
  return fileLines.get(file);
}

const number = value => value.toLocaleString('en-US');
const counted = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;
const baseName = path => path.slice(path.lastIndexOf('/') + 1);
const share = ratio => ratio.total ? ratio.covered / ratio.total : -1;
const fraction = ratio => `${number(ratio.covered)} of ${number(ratio.total)}`;
const shortName = name => name.replace(/(?<=[\w>])\(.*/, '');
// As the file gives it, and so as a disassembler shows it.
const addressText = (module, offset) => `0x${(BigInt(module.link_base) + BigInt(offset)).toString(16)}`;
const lineText = (file, line) => `${baseName(report.files[file])}:${line}`;

// Says 100% and 0% only when they are exact.
function percent(ratio) {
  const {covered, total} = ratio, value = total && Math.round(1000 * covered / total) / 10;
  return `${(covered && covered < total ? Math.min(99.9, Math.max(0.1, value)) : value).toFixed(1)}%`;
}
