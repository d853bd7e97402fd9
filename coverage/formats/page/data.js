// The report's data, and the pieces that every view is built from. Text from the report only ever
// becomes text nodes and attribute values, never markup.
'use strict';

const byId = id => document.getElementById(id);
const readData = id => byId(id) && JSON.parse(byId(id).textContent);
const report = readData('report');
const inputPaths = new Map(report.inputs);

const functions = report.modules.flatMap((module, moduleIndex) =>
  module.functions = module.functions.map((row, index) => {
    const [name, offset, size, calls, firstInput, file, line] = row;
    const ratioAt = at => ({covered: row[at], total: row[at + 1]});
    return {
      id: `${moduleIndex}-${index}`, module, name, offset, size, calls, firstInput, file, line,
      blocks: ratioAt(7), branches: ratioAt(9), lines: ratioAt(11),
    };
  }));

const number = value => value.toLocaleString('en-US');
const baseName = path => path.slice(path.lastIndexOf('/') + 1);
const share = ratio => ratio.total ? ratio.covered / ratio.total : -1;
const fraction = ratio => `${number(ratio.covered)} of ${number(ratio.total)}`;

// Says 100% and 0% only when they are exact.
function percent(ratio) {
  const value = 100 * share(ratio);
  return `${(value > 0 && value < 100 ? Math.min(99.9, Math.max(0.1, value)) : value).toFixed(1)}%`;
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child);
  return node;
}

const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const bar = ratio =>
  element('span', {class: 'bar'}, element('i', {style: `width: ${100 * share(ratio)}%`}));

const numberCell = (...content) => element('td', {class: 'number'}, ...content);
const nameCell = (title, ...content) => element('td', {class: 'name', title}, ...content);
const ratioCell = ratio => ratio.total
  ? numberCell(element('small', {}, fraction(ratio)), ' ', percent(ratio), bar(ratio))
  : numberCell('-');

// A column has a `title`, a `cell` for a row, a `key` to sort by, and perhaps a `class`.
// Gives a function that shows the first `limit` of some rows, in the order that the reader chose.
function sortableTable(container, columns, order = {}) {
  let shownRows, shownLimit;
  function heading(column) {
    const chosen = order.column === column;
    const onclick = () => {
      order = {column, descending: chosen ? !order.descending : column.class === 'number'};
      show(shownRows, shownLimit);
    };
    const direction = order.descending ? 'descending' : 'ascending';
    return element('th', {class: column.class, 'aria-sort': chosen ? direction : undefined},
      element('button', {onclick}, column.title));
  }
  function sorted(rows) {
    if (!order.column) return rows;
    const sign = order.descending ? -1 : 1;
    return rows.map(row => ({row, key: order.column.key(row)}))
      .sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key))).map(each => each.row);
  }
  function show(rows, limit = Infinity) {
    [shownRows, shownLimit] = [rows, limit];
    container.replaceChildren(element('table', {},
      element('thead', {}, element('tr', {}, columns.map(heading))),
      element('tbody', {}, sorted(rows).slice(0, limit).map(
        row => element('tr', {}, columns.map(column => column.cell(row)))))));
  }
  return show;
}

const numberColumn = (title, key) =>
  ({title, key, class: 'number', cell: row => numberCell(number(key(row)))});
const textColumn = (title, key) => ({title, key, cell: row => nameCell(key(row), key(row))});
const ratioColumn = (title, ratioOf) =>
  ({title, class: 'number', key: row => share(ratioOf(row)), cell: row => ratioCell(ratioOf(row))});
