// The treemap and the growth curve.

const MAX_TILES = 300;
// From orange to blue, which readers who confuse red and green can tell apart too.
const SHADES = [
  {label: 'never run', upTo: 0, style: 'background: #e98a5b; color: #1b2230'},
  {label: 'to 33%', upTo: 1 / 3, style: 'background: #f6cdb0; color: #1b2230'},
  {label: 'to 67%', upTo: 2 / 3, style: 'background: #c3dbf1; color: #1b2230'},
  {label: 'more', upTo: 1 - 1e-9, style: 'background: #7fb2e3; color: #1b2230'},
  {label: 'all', upTo: 1, style: 'background: #2a6fbf; color: #fff'},
];

function group(name, members) {
  const blocks = {covered: 0, total: 0};
  for (const member of members) {
    blocks.covered += member.blocks.covered;
    blocks.total += member.blocks.total;
  }
  return {name, members, blocks};
}

function groupBy(members, keyOf) {
  const groups = new Map();
  members.forEach((member, index) => {
    const key = keyOf(member, index);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(member);
  });
  return [...groups.values()];
}

// Functions by module; then, where there are too many to see, by file or in runs of neighbours.
function tilesOf(members) {
  const modules = groupBy(members, each => each.module);
  if (modules.length > 1) return modules.map(part => group(part[0].module.name, part));
  if (members.length <= MAX_TILES) return members;
  const files = groupBy(members, each => each.file);
  if (files.length > 1 && files.length <= MAX_TILES)
    return files.map(part => group(baseName(report.files[part[0].file] ?? 'no source'), part));
  const size = Math.max(MAX_TILES / 10, Math.ceil(members.length / MAX_TILES));
  return groupBy(members, (each, index) => Math.floor(index / size))
    .map(part => group(`${part[0].name} and ${part.length - 1} more`, part));
}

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

// `trail` holds the groups that the reader has opened, outermost first.
function drawTreemap(trail) {
  const map = byId('treemap');
  const open = groups => event => {
    event.preventDefault();
    drawTreemap(groups);
  };
  byId('trail').replaceChildren(...trail.flatMap((each, index) =>
    [index ? ' › ' : '', element('a', {href: '#', onclick: open(trail.slice(0, index + 1))}, each.name)]));
  const tiles = [...tilesOf(trail.at(-1).members)].sort((a, b) => b.blocks.total - a.blocks.total);
  const [width, height] = [map.clientWidth || 1, map.clientHeight || 1];
  map.replaceChildren(...layOut(tiles, width, height).map(([tile, x, y, across, down]) => element('a', {
    href: tile.members ? '#' : `#function/${tile.id}`,
    onclick: tile.members && open([...trail, tile]),
    title: `${tile.name}\n${fraction(tile.blocks)} blocks`,
    style: `left: ${100 * x / width}%; top: ${100 * y / height}%; width: ${100 * across / width}%; ` +
      `height: ${100 * down / height}%; ${SHADES.find(each => share(tile.blocks) <= each.upTo).style}`,
  }, across > 30 && down > 16 ? tile.name : '')));
}

function duration(ms) {
  const [size, unit] = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1e3, 's']].find(
    ([each]) => ms >= 2 * each) ?? [1, 'ms'];
  return `${+(ms / size).toFixed(1)} ${unit}`;
}

// Against the campaign's time where AFL gave one, and otherwise against the number of inputs.
function drawGrowth() {
  const shape = (tag, attributes, ...children) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
  const width = byId('growth').clientWidth || 400, height = 280, margin = 56, bottom = height - 24;
  const timed = report.duration_ms > 1, end = timed ? report.duration_ms : report.input_count;
  const most = report.growth.at(-1).blocks;
  const x = value => margin + (width - margin - 8) * value / end;
  const y = value => bottom - (bottom - 10) * value / most;
  const pointX = point => x(timed ? point.time_ms : point.input + 1);
  const ticks = [0, 0.5, 1].flatMap((part, index) => [
    shape('line', {x1: x(0), x2: x(end), y1: y(part * most), y2: y(part * most)}),
    shape('text', {x: margin - 6, y: y(part * most) + 4, 'text-anchor': 'end'}, number(Math.round(part * most))),
    shape('text', {x: x(part * end), y: height - 6, 'text-anchor': ['start', 'middle', 'end'][index]},
      timed ? duration(part * end) : `${number(Math.round(part * end))} inputs`),
  ]);
  const steps = report.growth.map(point => `H${pointX(point)}V${y(point.blocks)}`).join('');
  const dots = (report.growth.length > MAX_TILES ? [] : report.growth).map(point =>
    shape('circle', {cx: pointX(point), cy: y(point.blocks), r: 2.5},
      shape('title', {}, `${number(point.blocks)} blocks\n${inputPaths.get(point.input) ?? ''}`)));
  byId('growth').replaceChildren(
    shape('svg', {viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': 'Blocks reached'},
      ticks, shape('path', {d: `M${x(0)} ${y(0)}${steps}H${x(end)}`}), dots));
}
