// Whether a condition in the source was always true. The way that a jump went does not tell: compilers
// turn tests round as they like. So this finds the statement's body in the text, and looks at which
// ways lead into it. Where the text or the counts leave any doubt, it says nothing.

const MAX_CONDITION_LINES = 20;

const withoutRemarks = text =>
  text.replace(/"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/g, '0').replace(/\/\*.*?(\*\/|$)|\/\/.*/g, '').trim();

function indentOf(text) {
  let width = 0;
  for (const letter of text.match(/^[ \t]*/)[0]) width += letter === '\t' ? 8 - width % 8 : 1;
  return width;
}

// The last line of the condition that starts on line `first`, unless the body starts there too.
function conditionEnd(text, first) {
  const head = withoutRemarks(text[first - 1] ?? '').match(/^(?:}\s*)?(?:else\s+)?(?:if|while|for)\b\s*(.*)/);
  if (!head) return undefined;
  if (!head[1].startsWith('(')) return head[1].endsWith('{') ? first : undefined;
  for (let line = first, depth = 0; line < first + MAX_CONDITION_LINES; line++) {
    const code = line === first ? head[1] : withoutRemarks(text[line - 1] ?? '');
    for (let at = 0; at < code.length; at++) {
      depth += (code[at] === '(') - (code[at] === ')');
      if (!depth) return /^\s*\{?$/.test(code.slice(at + 1)) ? line : undefined;
    }
  }
  return undefined;
}

// The body is what follows, and is indented further.
function bodyEnd(text, first, last) {
  let end = last;
  for (let line = last + 1; line <= text.length; line++) {
    if (/^(#.*|\{|)$/.test(withoutRemarks(text[line - 1]))) continue;
    if (indentOf(text[line - 1]) <= indentOf(text[first - 1])) break;
    end = line;
  }
  return end;
}

// The lines of the if, while or for whose condition is on `line`.
function statementAt(text, line) {
  for (let first = line; first > Math.max(0, line - MAX_CONDITION_LINES); first--) {
    const last = conditionEnd(text, first);
    if (last >= line) return {first, last, end: bodyEnd(text, first, last)};
  }
  return undefined;
}

// Gives 'always true', 'always false' or undefined.
function judgeCondition(code, file, line) {
  const statement = statementAt(linesOf(file), line);
  if (!statement) return undefined;
  const {first, last, end} = statement;
  const between = (from, to) => code.lines.filter(each => each.file === file && each.line >= from && each.line <= to);
  const head = between(first, last), body = between(last + 1, end);
  const ways = head.flatMap(each => each.insns).filter(insn => insn.sides).flatMap(insn => waysOf(code, insn));
  const leadsTo = (way, from, to) => way.to?.file === file && way.to.line >= from && way.to.line <= to;
  const inward = ways.filter(way => leadsTo(way, last + 1, end));
  const outward = ways.filter(way => !leadsTo(way, first, end));
  if (!body.length || !inward.length || !outward.length) return undefined;
  const [timesIn, timesOut] = [inward, outward].map(some => sum(some.map(way => way.count)));
  if (timesOut && !timesIn && body.every(each => !each.count)) return 'always false';
  // A compiler may test a loop's condition once ahead of it, and give the other tests to other lines.
  const isLoop = !/^(}\s*)?(else\s+)?if\b/.test(withoutRemarks(linesOf(file)[first - 1]));
  if (!isLoop && timesIn && !timesOut && body[0].count >= Math.max(...head.map(each => each.count))) return 'always true';
  return undefined;
}
