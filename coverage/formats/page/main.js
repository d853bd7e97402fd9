// The header, the keys, and the way between the views.

const VIEWS = {overview: showOverview, frontier: showFrontier, function: showFunction};

function showHeader() {
  const [first, ...others] = leadingModules;
  const title = `Coverage of ${first.name}${others.length ? ` and ${counted(others.length, 'other module')}` : ''}`;
  document.title = byId('title').textContent = title;
  const notes = {
    runs: report.runs.runs === 1 ? 'run' : 'runs', crashes: 'crashed', timeouts: 'timed out',
    skipped: 'skipped', not_run: 'not run (interrupted)', inferred: 'with inferred block counts',
    gaps: 'gaps in the trace', generated: 'ran generated code, which is not covered',
  };
  byId('runs').textContent = Object.keys(notes).filter(key => report.runs[key])
    .map(key => `${number(report.runs[key])} ${notes[key]}`).join(' · ');
}

let currentView;

// Gives the node that the reader should see, if the view has one.
function showAddress() {
  const address = readAddress();
  currentView = Object.hasOwn(VIEWS, address.view) ? address.view : 'overview';
  for (const view of Object.keys(VIEWS)) byId(`${view}-view`).hidden = view !== currentView;
  for (const tab of document.querySelectorAll('header nav a'))
    tab.ariaCurrent = tab.hash === `#${currentView}` ? 'page' : null;
  return VIEWS[currentView](address);
}

// Moves the focus there, and scrolls if it is out of sight or behind a bar.
function reveal(node) {
  node.focus({preventScroll: true});
  const {top, bottom} = node.getBoundingClientRect(), bars = ['tools', 'details'].map(id => byId(id).offsetHeight);
  if (top < bars[0] || bottom > innerHeight - bars[1]) scrollBy(0, top - innerHeight / 3);
}

// Where the reader was in each entry of the history. The browser would restore that too soon, before
// the view is drawn.
const places = new Map();
let currentEntry;
const links = () => [...document.querySelectorAll('main a')].filter(each => byId(`${currentView}-view`).contains(each));

function navigate() {
  const [lastView, lastListing] = [currentView, listing];
  if (lastView) places.set(currentEntry, {top: scrollY, focus: links().indexOf(document.activeElement)});
  if (!history.state) history.replaceState(Math.random(), '');
  currentEntry = history.state;
  const wanted = showAddress(), place = places.get(currentEntry);
  if (place) {
    (links()[place.focus] ?? wanted)?.focus({preventScroll: true});
    scrollTo(0, place.top);
    return;
  }
  const isSame = lastView === currentView && (currentView !== 'function' || listing === lastListing && wanted);
  if (!isSame) scrollTo(0, 0);
  // The link that led here may be gone, and the keyboard's place with it.
  const start = {overview: byId('trail'), frontier: byId('lists').querySelector('[aria-current]')}[currentView];
  if (wanted || isSame) reveal(wanted ?? start);
  else if (lastView) byId(`${currentView}-view`).focus({preventScroll: true});
}

function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, select')) return;
  const filter = byId(`${currentView}-view`).querySelector('input');
  const action = filter ? event.key === '/' && (() => filter.focus())
                        : Object.hasOwn(FUNCTION_KEYS, event.key) && FUNCTION_KEYS[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

let drawnWidth = innerWidth;

// A phone changes the height as it scrolls, which needs no new charts.
function handleResize() {
  if (currentView === 'overview' && innerWidth !== drawnWidth) showAddress();
  drawnWidth = innerWidth;
}

history.scrollRestoration = 'manual';
addEventListener('hashchange', navigate);
addEventListener('keydown', handleKey);
addEventListener('resize', handleResize);
showHeader();
navigate();
