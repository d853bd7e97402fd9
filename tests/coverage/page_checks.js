// Uses the reports that test_formats.c makes, as a reader would.
'use strict';
const assert = require('assert/strict');
const {Browser} = require('./browser.js');

const browser = new Browser();
const names = () => browser.texts('#functions td:first-child a');
const chosen = () => browser.text('.chosen');
const scrolled = () => browser.run(() => scrollY);
const focused = () => browser.run(() => document.activeElement.textContent);
const open = (report, hash) => browser.open(`${report}/index.html`, hash);
const openFunction = (report, name, more = '') => open(report, `#function?name=${name}${more}`);

// The chosen row is on the screen, and nothing covers it.
const isChosenInSight = () => browser.run(() => {
  const row = all('.chosen')[0], {x, y} = row.getBoundingClientRect();
  return row.contains(document.elementFromPoint(x + 20, y + 5));
});

async function tabTo(text) {
  for (let presses = 0; !(await focused()).startsWith(text) || !presses; presses++) {
    assert(presses < 60, `Tab never comes to ${text}`);
    await browser.press('Tab');
  }
}

const CHECKS = {
  async 'odd names stay text'() {
    await open('out');
    assert.equal(await browser.text('#title'), 'Coverage of <i>,app');
    await browser.follow('nav a', 'Frontier');
    assert.match((await browser.texts('#entries tbody tr'))[0], /0x5a/);
    await browser.follow('#entries tbody a');
    assert.match(await browser.text('#heading h2'), /^<img src/);
    assert.match(await browser.text('#listing h3'), /<b>&\.c$/);
    assert.match(await browser.text('.one-sided.chosen'), /the guard/);
    assert.equal(await browser.run(() => document.querySelectorAll('img, h1 i, h3 b').length), 0);
  },

  async 'the overview leads with what ran'() {
    await open('wide');
    assert.deepEqual(await browser.texts('.card a'), ['zapp', 'libused.so']);
    assert.match(await browser.text('#unused'), /libidle\.so/);
    assert.doesNotMatch(await browser.text('#overview-view'), /Lines/);
    await open('out');
    assert.deepEqual((await browser.texts('#unrun a')).slice(0, 1), ['risky']);
    assert((await browser.texts('#growth circle')).length >= 2);
    const filled = await browser.run(() => all('#treemap .tile').reduce((sum, tile) => sum + tile.offsetWidth * tile.offsetHeight, 0) /
      (all('#treemap')[0].offsetWidth * all('#treemap')[0].offsetHeight));
    assert(filled > 0.9 && filled < 1.03, `the tiles fill ${filled} of the map`);
    assert.match(await browser.text('#treemap .shade-none'), /^risky2 functions$/m);
  },

  async 'the address holds the filter, the order and the level, and Back returns to the place'() {
    await open('wide');
    await browser.follow('#treemap .module', 'libused.so');
    await browser.follow('#treemap .label', 'many_small*');
    await browser.click('#functions th button', 'Function');
    await browser.press('/', ...'SMALL_1');
    await browser.click('#functions .more');
    const [hash, shown] = [await browser.hash(), await names()];
    assert.deepEqual([shown.length, shown[0], shown.at(-1)], [111, 'many_small_1', 'many_small_199']);
    await browser.run(() => having('#functions a', 'many_small_150').scrollIntoView({block: 'center'}));
    const top = await scrolled();
    await browser.follow('#functions a', 'many_small_150');
    assert.deepEqual([await browser.text('#heading h2'), await scrolled()], ['many_small_150', 0]);
    await browser.back();
    assert.deepEqual([await names(), await scrolled(), await focused()], [shown, top, 'many_small_150']);
    await browser.back();
    assert.equal(await browser.text('#trail'), 'All › libused.so');
    await open('wide', hash);
    assert.deepEqual([await names(), await browser.text('#trail')], [shown, 'All › libused.so › many_small*']);
  },

  async 'a link to a line outlasts the report'() {
    await openFunction('gcc-O0', 'table');
    await browser.follow('.row .text', 'getppid');
    await open('clang-O0', await browser.hash());
    assert.match(await chosen(), /getppid/);
    await openFunction('gcc-O0', 'table', '&show=disassembly');
    await browser.follow('.row .text', 'getppid');
    const [hash, row] = [await browser.hash(), await chosen()];
    await open('stripped', hash);
    assert.equal(await chosen(), row);
    assert.match(await browser.text('#heading'), /^sub_.*"first"; calls getppid/);
    await open('out', hash);
    assert.match(await browser.text('#heading'), /no such function/);
  },

  async 'the input of a branch can be seen and copied'() {
    await open('out', '#frontier');
    await browser.follow('#entries tbody a');
    const path = await browser.text('#details .path');
    assert.match(path, /\/in\/<img/);
    await browser.click('#details button', 'Copy path');
    assert.equal(await browser.clipboard(), path);
    await browser.follow('.row .text', 'harmless(input);');
    await browser.press('c');
    assert.match(await browser.clipboard(), /\/in\/GH$/);
  },

  async 'what is said of a condition is true'() {
    for (const report of ['gcc-O0', 'clang-O0', 'gcc-O2', 'clang-O2']) {
      await openFunction(report, 'conditions');
      const rows = await browser.texts('.row');
      assert(rows.some(row => row.includes('always')), report);
      for (const row of rows) {
        const truth = row.match(/\/\* (true|false) \*\//)?.[1], said = row.match(/always (\w+)/)?.[1];
        if (said || report.endsWith('O0') && row.includes('◐')) assert.equal(said, truth, `${report}: ${row}`);
      }
    }
  },

  async 'the missing cases of a switch are marked'() {
    for (const report of ['gcc-O0', 'clang-O0', 'gcc-O2', 'clang-O2']) {
      for (const name of ['table', 'chain']) {
        await openFunction(report, name);
        for (const row of await browser.texts('.row'))
          assert.equal(row.includes('case never chosen'), row.includes('/* missed */'), `${report}: ${row}`);
      }
      await openFunction(report, 'table', '&show=disassembly');
      await browser.follow('.row .note', '4 of 6 cases never chosen');
      assert.deepEqual((await browser.text('#details')).match(/'.'/g).join(''), "'b''d''e''f''g'", report);
    }
  },

  async 'jumps are links, and data shows its strings'() {
    await openFunction('stripped', 'none', `&start=${process.argv[2]}`);
    assert.match(await browser.text('#listing'), /"the letter y"/);
    const target = (await browser.texts('.one-sided .text a'))[0];
    await browser.follow('.one-sided .text a');
    assert.equal(`0x${await browser.text('.chosen .place')}`, target);
    await openFunction('gcc-O0', 'main', '&show=disassembly');
    await browser.follow('.comment a', 'chain');
    assert.equal(await browser.text('#heading h2'), 'chain');
  },

  async 'every entry of the frontier can be reached, and its links land on the risky sites'() {
    for (const report of ['out', 'gcc-O2']) {
      await open(report, '#frontier');
      const sites = await browser.run(() => all('.site a').map(site => [site.hash, site.textContent]));
      assert(sites.length, report);
      for (const [hash, text] of sites) {
        await browser.navigate(() => browser.run(wanted => location.hash = wanted, hash));
        assert(await isChosenInSight(), text);
        assert.match(await chosen(), /memcpy|malloc|printf|table\[|strcpy| \/ input/);
        assert((await browser.text('#details')).includes(`${text.split(' at ')[1]} never ran · risky site`), text);
      }
    }
    await open('wide', '#frontier');
    const count = Number((await browser.text('#lists [aria-current]')).match(/\d+/)[0]);
    assert(count > 200);
    while ((await browser.texts('.more')).length) await browser.click('.more');
    assert.equal((await browser.texts('#entries tbody tr')).length, count);
  },

  async 'all of it works by keyboard'() {
    await open('gcc-O0');
    await browser.press('Tab', 'Tab', 'Tab', 'ArrowRight');
    assert(await browser.run(() => document.activeElement.matches('#treemap :nth-child(2)')));
    await browser.press('/', ...'condit');
    await tabTo('conditions');
    await browser.navigate(() => browser.press('Enter'));
    const marked = await browser.texts('.one-sided');
    for (const row of [...marked, marked[0]]) {
      await browser.press('n');
      assert.deepEqual([await chosen(), await isChosenInSight()], [row, true]);
    }
    await browser.press('j');
    assert.match(await chosen(), /sink = 1/);
    await browser.press('p');
    await browser.navigate(() => browser.press('d'));
    assert.match(await chosen(), /jz .*never jumps/);
    await browser.back();
    await browser.back();
    assert.equal(await focused(), 'conditions');
  },

  async 'it can be read at 390 pixels'() {
    await browser.resize(390, 800);
    for (const [report, hash] of [
      ['wide', ''], ['out', '#frontier'], ['out', '#frontier?list=seeds'], ['gcc-O0', '#function?name=conditions&line=28'],
      ['stripped', `#function?start=${process.argv[2]}&at=${process.argv[2]}`],
    ]) {
      await open(report, hash);
      const seen = await browser.run(() => ({
        width: document.documentElement.scrollWidth,
        narrow: all('.text, td.name').filter(node => node.offsetWidth < 240).length,
        cut: all('td, td *, .row *').filter(node => node.getBoundingClientRect().right > 390 || node.scrollWidth > node.clientWidth + 1).length,
      }));
      assert.deepEqual(seen, {width: 390, narrow: 0, cut: 0}, `${report}${hash}: ${JSON.stringify(seen)}`);
    }
    await browser.click('#next');
    assert(await isChosenInSight());
  },
};

(async () => {
  await browser.start();
  for (const [name, check] of Object.entries(CHECKS)) {
    try {
      await browser.resize(1200, 600);
      await check();
      assert.deepEqual(browser.errors.splice(0), []);
    } catch (error) {
      console.log(`${name}: ${error.stack}`);
    }
  }
  console.log('done');
  browser.close();
})();
