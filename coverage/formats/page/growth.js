// The curve of blocks reached.

const MAX_DOTS = 300;

function duration(ms) {
  const [size, unit] = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1e3, 's']].find(
    ([each]) => ms >= 2 * each) ?? [1, 'ms'];
  return `${+(ms / size).toFixed(1)} ${unit}`;
}

// Against the campaign's time where AFL gave one, and otherwise against the number of inputs.
function drawGrowth() {
  const shape = (tag, attributes, ...children) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
  const width = byId('growth').clientWidth || 400, height = 200, margin = 56, bottom = height - 24;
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
  const dots = (report.growth.length > MAX_DOTS ? [] : report.growth).map(point =>
    shape('circle', {cx: pointX(point), cy: y(point.blocks), r: 2.5},
      shape('title', {}, `${number(point.blocks)} blocks\n${inputPaths.get(point.input) ?? ''}`)));
  byId('growth').replaceChildren(
    shape('svg', {viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': 'Blocks reached'},
      ticks, shape('path', {d: `M${x(0)} ${y(0)}${steps}H${x(end)}`}), dots));
}
