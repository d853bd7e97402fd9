// The pieces that every view is built from. Text from the report only ever becomes text nodes and
// attribute values, never markup.

const PAGE_ROWS = 100;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) node.append(child);
  return node;
}

const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const replaceContent = (node, ...children) => {
  node.replaceChildren();
  return fill(node, {}, children);
};

const joined = (items, separator) => items.flatMap((item, index) => index ? [separator, item] : [item]);
const faint = (...content) => element('span', {class: 'faint'}, content);
const block = (...content) => element('div', {}, content);
const link = (href, ...content) => element('a', {href}, content);
const hintOf = ({hint}) => hint ? element('div', {class: 'hint'}, hint) : [];
const bar = ratio =>
  element('span', {class: 'bar'}, element('i', {style: `width: ${100 * share(ratio)}%`}));

// navigator.clipboard is missing where a report is served over plain HTTP.
function copyButton(label, text) {
  function onclick({target}) {
    addEventListener('copy', event => {
      event.clipboardData.setData('text/plain', text);
      event.preventDefault();
    }, {once: true});
    target.textContent = document.execCommand('copy') ? 'Copied' : 'Cannot copy';
  }
  return element('button', {class: 'copy', onclick, onblur: ({target}) => target.textContent = label}, label);
}

const inputOf = path => [element('code', {class: 'path'}, path), ' ', copyButton('Copy path', path)];

// A column has a `title`, a `cell` for a row, a `key` to sort by, and perhaps a `class`.
const numberColumn = (title, key) => ({title, key, class: 'number', cell: row => number(key(row))});
const ratioColumn = (title, ratioOf) => ({
  title, class: 'number', key: row => share(ratioOf(row)),
  cell: row => ratioOf(row).total
    ? [element('small', {}, fraction(ratioOf(row))), ' ', percent(ratioOf(row)), bar(ratioOf(row))] : '-',
});

// Shows rows in a container. The address holds their order under `sortKey`, as a column's title, or
// that after a minus for descending; and under `rowsKey`, how many are shown.
function showTable(container, columns, rows, {sortKey = 'sort', rowsKey = 'rows', order = ''} = {}) {
  const address = readAddress(), limit = Number(address[rowsKey]) || PAGE_ROWS;
  const [, minus, title] = (address[sortKey] ?? order).match(/^(-?)(.*)/);
  const nameOf = column => column.title.toLowerCase();
  const chosen = columns.find(column => nameOf(column) === title);
  const sorted = !chosen ? rows : rows.map(row => ({row, key: chosen.key(row)}))
    .sort((a, b) => (minus ? -1 : 1) * ((a.key > b.key) - (a.key < b.key))).map(each => each.row);
  function heading(column, index) {
    const descends = column === chosen ? !minus : column.class === 'number';
    const onclick = () => {
      amendAddress({[sortKey]: `${descends ? '-' : ''}${nameOf(column)}`});
      container.querySelectorAll('th button')[index].focus();
    };
    const direction = column === chosen ? minus ? 'descending' : 'ascending' : undefined;
    return element('th', {class: column.class, 'aria-sort': direction}, element('button', {onclick}, column.title));
  }
  function showMore() {
    amendAddress({[rowsKey]: 2 * limit});
    container.querySelectorAll('tbody tr')[limit].querySelector('a, button')?.focus({preventScroll: true});
  }
  const cell = (column, row) => element('td', {class: column.class, 'data-title': column.title}, column.cell(row));
  replaceContent(container,
    element('table', {class: 'rows'},
      element('thead', {}, element('tr', {}, columns.map(heading))),
      element('tbody', {}, sorted.slice(0, limit).map(row => element('tr', {}, columns.map(each => cell(each, row)))))),
    rows.length ? [] : element('p', {class: 'faint'}, 'None.'),
    limit < rows.length ? element('p', {}, element('button', {class: 'more', onclick: showMore}, 'Show more'),
      ' ', faint(`${number(limit)} of ${number(rows.length)}`)) : []);
}

// Ties a field to a key of the address, and gives its value.
function bindField(id, key) {
  const field = byId(id), value = readAddress()[key] ?? '';
  if (field.value !== value) field.value = value;
  field.oninput = () => amendAddress({[key]: field.value, rows: ''});
  return value;
}

const describes = (text, shown) => !text || (shown.searchText ??= [
  shown.name, shown.hint, shown.module.name, shown.line ? report.files[shown.file] : '',
].join('\n').toLowerCase()).includes(text.toLowerCase());
