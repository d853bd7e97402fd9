// The treemap: modules, their parts and their functions, each inside the one before.

const LEAST_AREA = 150; // of a tile, in pixels; smaller ones are drawn as one
const LABEL_HEIGHT = 16, LEAST_LABEL_WIDTH = 52;
// From orange to blue, which readers who confuse red and green can tell apart too.
const SHADES = [
  {label: 'never ran', upTo: 0, name: 'none'},
  {label: 'to 33%', upTo: 1 / 3, name: 'low'},
  {label: 'to 67%', upTo: 2 / 3, name: 'half'},
  {label: 'more', upTo: 1, name: 'high'},
];

const bySize = nodes => [...nodes].sort((a, b) => b.blocks.total - a.blocks.total);

// Squarified layout: a strip along the shorter side grows while its tiles get closer to squares.
function layOut(tiles, width, height) {
  const placed = [];
  let left = tiles.reduce((sum, tile) => sum + tile.blocks.total, 0), x = 0, y = 0;
  for (let first = 0, end; first < tiles.length; first = end) {
    const wide = width >= height, side = wide ? height : width, scale = width * height / left;
    const area = index => tiles[index].blocks.total * scale;
    const skew = (sum, last) =>
      Math.max(side * side * area(first) / (sum * sum), sum * sum / (side * side * area(last)));
    let sum = area(first);
    for (end = first + 1; end < tiles.length && skew(sum + area(end), end) <= skew(sum, end - 1); end++)
      sum += area(end);
    const depth = sum / side;
    for (let index = first, along = 0; index < end; along += area(index++) / depth) {
      const length = area(index) / depth;
      placed.push(wide ? [tiles[index], x, y + along, depth, length]
                       : [tiles[index], x + along, y, length, depth]);
      left -= tiles[index].blocks.total;
    }
    if (wide) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return placed;
}

// The tile of the smaller ones says least, so it never leads: it gets a strip at the far side.
function layOutRestLast(tiles, width, height) {
  if (!tiles[0]?.isRest) return layOut(tiles, width, height);
  const [rest, ...others] = tiles, kept = 1 - rest.blocks.total / sumOf(tiles, 'blocks').total;
  const [x, y] = width >= height ? [width * kept, 0] : [0, height * kept];
  return [...layOut(others, x || width, y || height), [rest, x, y, width - x, height - y]];
}

// A node is a function, a part or a module; or a level, which has `members` and a `place`.
const membersOf = node => node.members ?? node.parts ?? node.functions;

const functionsIn = node => node.functions ?? node.members?.flatMap(functionsIn) ?? [node];

// What the address says to reach a node.
const placeOf = node => node.place ??
  (node.parts ? {module: node.name} : {module: node.module.name, part: node.name});

// The members of a node, but for the `skip` largest.
function smallerOf(node, skip) {
  const members = bySize(membersOf(node)).slice(skip), place = placeOf(node);
  return {
    name: `${number(members.length)} smaller`, members, blocks: sumOf(members, 'blocks'), isRest: true,
    place: {...place, skip: (place.skip ?? 0) + skip},
  };
}

function tilesOf(node, area) {
  const members = bySize(membersOf(node)).filter(member => member.blocks.total);
  const large = members.filter(member => member.blocks.total * area >= LEAST_AREA * node.blocks.total);
  // Some must be left out each time, or opening the rest would lead nowhere.
  const count = large.length || Math.min(members.length, Math.ceil(area / LEAST_AREA));
  return members.length - count < 2 ? members : bySize([...members.slice(0, count), smallerOf(node, count)]);
}

// A tile of several functions has a band for each of their shades. One shade for their sum would hide
// that most of them never ran.
function paintOf(node) {
  const byShade = groupBy(functionsIn(node), each => SHADES.find(shade => share(each.blocks) <= shade.upTo));
  const shades = SHADES.filter(shade => byShade.has(shade));
  let end = 0;
  const bands = shades.map(shade => {
    end += 100 * sumOf(byShade.get(shade), 'blocks').total / node.blocks.total;
    return `var(--${shade.name}) 0 ${end}%`;
  });
  return {class: `tile shade-${shades[0].name}`, style: shades.length > 1 ? `background: linear-gradient(${bands})` : ''};
}

// Inside its class, a method needs only its own name.
function tileText(node, parent, width, height) {
  if (width < LEAST_LABEL_WIDTH || height < LABEL_HEIGHT) return [];
  const name = shortName(node.name), scope = `${parent.name}::`;
  const lines = Math.floor(height / LABEL_HEIGHT) - 1;
  const more = node.hint || node.functions && counted(node.functions.length, 'function');
  return [
    element('b', {}, name.startsWith(scope) ? name.slice(scope.length) : name),
    more && lines ? element('span', {style: `-webkit-line-clamp: ${lines}`}, more) : [],
  ];
}

// A node is drawn open, with its members inside, if there is room and any of it ran.
function drawNode(node, parent, [x, y, width, height]) {
  if (node.functions?.length === 1 && !node.parts) node = node.functions[0];
  const isOpen = membersOf(node) && !node.isRest && node.blocks.covered &&
    width > LEAST_LABEL_WIDTH && height > 2.5 * LABEL_HEIGHT;
  const paint = isOpen ? {class: `label ${node.parts ? 'module' : ''}`, style: ''} : paintOf(node);
  const title = [shortName(node.name), node.hint, `${fraction(node.blocks)} blocks ran`].filter(Boolean).join('\n');
  const link = element('a', {
    href: membersOf(node) ? addressWith({module: '', part: '', skip: '', rows: '', ...placeOf(node)})
                          : functionAddress(node),
    class: paint.class, tabindex: -1, title, 'aria-label': title,
    style: `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px; ${paint.style}`,
  }, isOpen ? `${shortName(node.name)} ${percent(node.blocks)}` : tileText(node, parent, width, height));
  if (!isOpen) return [link];
  return [link, ...drawMembers(node, [x + 2, y + LABEL_HEIGHT, width - 4, height - LABEL_HEIGHT - 2])];
}

const drawMembers = (node, [left, top, width, height]) =>
  layOutRestLast(tilesOf(node, width * height), width, height).flatMap(
    ([tile, x, y, across, down]) => drawNode(tile, node, [left + x, top + y, across, down]));

// The map is one stop for Tab, and the arrow keys go from tile to tile.
function moveInTreemap(event) {
  const step = {ArrowRight: 'next', ArrowDown: 'next', ArrowLeft: 'previous', ArrowUp: 'previous'}[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  event.target[`${step}ElementSibling`]?.focus();
}

function drawTreemap(level) {
  const map = byId('treemap');
  map.replaceChildren(...drawMembers(level, [0, 0, map.clientWidth || 1, map.clientHeight || 1]));
  map.firstChild?.setAttribute('tabindex', 0);
  map.onkeydown = moveInTreemap;
}
