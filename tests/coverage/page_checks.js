// Uses the report of programs/guarded.c as a reader would, and leaves the verdict in the title.
(async () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const texts = selector => all(selector).map(node => node.textContent);
  const having = (selector, text) => all(selector).find(node => node.textContent.includes(text));
  const names = () => texts('#functions tbody td:first-child');
  const check = (condition, what) => {
    if (!condition) throw new Error(what);
  };
  const follow = link => new Promise(done => {
    addEventListener('hashchange', done, {once: true});
    link.click();
  });

  check(texts('#title')[0] === 'Coverage of <i>,app', 'the module name');
  check(names()[0] === 'harmless', 'most blocks missed first');
  having('#functions th button', 'Calls').click();
  const calls = texts('#functions tbody td:nth-child(3)').map(Number);
  check(calls[0] === 3 && calls.every((count, i) => !i || count <= calls[i - 1]), 'sorting down');
  having('#functions th button', 'Calls').click();
  check(texts('#functions tbody td:nth-child(3)')[0] === '0', 'sorting up');

  const areas = all('#treemap a').map(tile => tile.offsetWidth * tile.offsetHeight);
  const map = all('#treemap')[0], sum = areas.reduce((a, b) => a + b);
  check(areas.length === names().length, 'a tile for each function');
  check(Math.abs(sum / (map.offsetWidth * map.offsetHeight) - 1) < 0.03, 'tiles fill the map');
  check(all('#growth circle').length >= 2, 'growth');

  all('#filter')[0].value = 'RISKY';
  all('#filter')[0].dispatchEvent(new Event('input'));
  check(names().sort().join() === 'risky,risky_leaf', 'the filter');

  await follow(having('nav a', 'Frontier'));
  check(texts('#branches tbody tr')[0].includes('0x5a'), 'the first guard');
  await follow(all('#branches tbody a')[0]);
  check(texts('#function-view h2')[0].startsWith('<img src'), 'the function name');
  check(texts('#function-view h3')[0].endsWith('<b>&.c'), 'the file name');
  check(having('.one-sided.chosen', 'the guard'), 'the one-sided line');
  check(having('#function-view .miss', 'risky(input);'), 'a missed line');
  check(having('#function-view .hit', 'harmless(input);').children[1].textContent === '1', 'a count');
  all('#switch')[0].click();
  check(all('.one-sided.chosen')[0].previousSibling.textContent.includes('0x5a'), 'disassembly');
  await follow(having('#function-view a', 'risky'));
  check(!all('#function-view .hit').length && all('#function-view .miss').length, 'a function that never ran');
  check(!all('img, h1 i, h3 b').length, 'no markup from names');
})().then(() => 'passed', error => `failed: ${error.message}`).then(verdict => {
  document.title = verdict;
});
