// The address holds all that a reader has chosen, as #VIEW?KEY=VALUE&... It names modules, functions
// and files as they are called, not by their numbers in this page, so a link outlasts the report.

function readAddress() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  return {...Object.fromEntries(new URLSearchParams(query)), view: view || 'overview'};
}

// Empty values are left out.
function addressOf({view, ...values}) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return `#${view}${query && '?'}${query}`;
}

const addressWith = changes => addressOf({...readAddress(), ...changes});

// Changes the address with no new entry in the history.
function amendAddress(changes) {
  history.replaceState(history.state, '', addressWith(changes));
  showAddress();
}

// The name finds it after a rebuild; the start finds it after it was renamed, and among namesakes.
const functionAddress = (shown, choice = {}) => addressOf({
  view: 'function', module: shown.module.name, name: shown.name,
  start: addressText(shown.module, shown.offset), ...choice,
});

const offsetAddress = (shown, offset, choice = {}) =>
  functionAddress(shown, {at: addressText(shown.module, offset), ...choice});

// A library's version may have changed.
function findModule(name = '') {
  const stem = text => text.replace(/\.so(\.\d+)*$/, '');
  return report.modules.find(each => each.name === name) ??
    report.modules.find(each => stem(each.name) === stem(name));
}

// Gives the function, and the offset that is chosen in it.
function findFunction({module: moduleName, name, start, at}) {
  const module = moduleName ? findModule(moduleName) : report.modules[0];
  if (!module) return [];
  const offsetOf = text => /^0x[0-9a-f]+$/i.test(text) ? Number(BigInt(text) - BigInt(module.link_base)) : NaN;
  const namesakes = module.functions.filter(each => each.name === name);
  const startsThere = each => each.offset === offsetOf(start);
  const shown = namesakes.find(startsThere) ?? namesakes[0] ?? module.functions.find(startsThere) ??
    (name ? undefined : functionAt(module, offsetOf(at)));
  return [shown, offsetOf(at) + (shown && start ? shown.offset - offsetOf(start) : 0)];
}
