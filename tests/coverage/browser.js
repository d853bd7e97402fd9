// Drives Chromium through its DevTools protocol, over a pipe. Keys and clicks are real ones.
'use strict';
const {spawn} = require('child_process');

const KEY_CODES = {Tab: 9, Enter: 13, ArrowRight: 39};

class Browser {
  constructor() {
    this.process = spawn('chromium', [
      '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
      '--disable-component-update', '--disable-sync', '--host-resolver-rules=MAP * ~NOTFOUND',
      '--remote-debugging-pipe', '--user-data-dir=profile', ...process.getuid() ? [] : ['--no-sandbox'],
    ], {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'], env: {...process.env, HOME: process.cwd()}});
    this.pending = new Map();
    this.errors = [];
    this.calls = 0;
    let rest = '';
    this.process.stdio[4].setEncoding('utf8').on('data', text => {
      const messages = (rest + text).split('\0');
      rest = messages.pop();
      messages.forEach(message => this.receive(JSON.parse(message)));
    });
  }

  receive({id, method, params, result, error}) {
    if (method === 'Runtime.exceptionThrown') this.errors.push(params.exceptionDetails.exception.description);
    const waiter = this.pending.get(id ?? method);
    this.pending.delete(id ?? method);
    if (error) waiter.reject(new Error(error.message));
    else waiter?.resolve(result);
  }

  expect(key) {
    return new Promise((resolve, reject) => this.pending.set(key, {resolve, reject}));
  }

  send(method, params = {}) {
    this.process.stdio[3].write(`${JSON.stringify({id: ++this.calls, sessionId: this.session, method, params})}\0`);
    return this.expect(this.calls);
  }

  async start() {
    const {targetId} = await this.send('Target.createTarget', {url: 'about:blank'});
    this.session = (await this.send('Target.attachToTarget', {targetId, flatten: true})).sessionId;
    await this.send('Page.enable');
    await this.send('Runtime.enable');
    await this.send('Emulation.setFocusEmulationEnabled', {enabled: true});
  }

  close() {
    this.session = undefined;
    this.send('Browser.close');
  }

  resize(width, height) {
    return this.send('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor: 1, mobile: width < 600});
  }

  // Always loads the page anew.
  async open(path, hash = '') {
    const loaded = this.expect('Page.loadEventFired');
    await this.send('Page.navigate', {url: `file://${require('path').resolve(path)}?${this.calls}${hash}`});
    await loaded;
    await this.run(() => {
      window.all = selector => [...document.querySelectorAll(selector)].filter(node => node.checkVisibility());
      window.having = (selector, text) => all(selector).find(node => node.textContent.includes(text));
    });
  }

  // Runs a function in the page.
  async run(action, ...values) {
    const {result, exceptionDetails} = await this.send('Runtime.evaluate',
      {expression: `(${action})(...${JSON.stringify(values)})`, returnByValue: true, awaitPromise: true});
    if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
    return result.value;
  }

  texts(selector) {
    return this.run(wanted => all(wanted).map(node => node.textContent), selector);
  }

  async text(selector) {
    return (await this.texts(selector)).join('\n');
  }

  hash() {
    return this.run(() => location.hash);
  }

  // Waits until the page has shown the address that the action leads to.
  async navigate(action) {
    await this.run(() => {
      window.shown = new Promise(done => addEventListener('hashchange', () => done(), {once: true}));
    });
    await action();
    await this.run(() => shown);
  }

  async click(selector, text = '') {
    const point = await this.run((wanted, words) => {
      const node = having(wanted, words);
      if (!node) throw new Error(`no ${wanted} has "${words}"`);
      const centre = () => {
        const [{x, y, width, height}] = node.getClientRects();
        return {x: x + width / 2, y: y + Math.min(height / 2, 8)};
      };
      if (!node.contains(document.elementFromPoint(centre().x, centre().y))) node.scrollIntoView({block: 'center'});
      return centre();
    }, selector, text);
    for (const type of ['mousePressed', 'mouseReleased'])
      await this.send('Input.dispatchMouseEvent', {type, ...point, button: 'left', clickCount: 1});
  }

  follow(selector, text) {
    return this.navigate(() => this.click(selector, text));
  }

  back() {
    return this.navigate(() => this.run(() => history.back()));
  }

  async press(...keys) {
    for (const key of keys) {
      const text = key === 'Enter' ? '\r' : key.length === 1 ? key : undefined;
      for (const type of ['keyDown', 'keyUp'])
        await this.send('Input.dispatchKeyEvent', {type, key, text, windowsVirtualKeyCode: KEY_CODES[key]});
    }
  }

  // What a paste gives.
  async clipboard() {
    await this.run(() => document.body.appendChild(document.createElement('textarea')).focus({preventScroll: true}));
    await this.send('Input.dispatchKeyEvent', {type: 'keyDown', commands: ['paste']});
    return this.run(() => {
      const field = document.activeElement;
      field.remove();
      return field.value;
    });
  }
}

module.exports = {Browser};
