"""Inputs for the programs in targets/. `scale` 1 gives a fuzzing seed, and more a long job."""

import json
import random
import struct
import zlib


def words(count: int) -> list[str]:
    generator = random.Random(1)
    vocabulary = [''.join(generator.choices('etaoinshrdlu', k=generator.randint(2, 9)))
                  for _ in range(20 + count // 20)]
    return generator.choices(vocabulary, k=count)


def png(scale: int) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return (struct.pack('>I', len(body)) + kind + body +
                struct.pack('>I', zlib.crc32(kind + body)))

    generator = random.Random(1)
    side = int(24 * scale ** 0.5)
    rows = b''.join(bytes([y % 5, *generator.choices(range(8), range(8, 0, -1), k=3 * side)])
                    for y in range(side))
    return (b'\x89PNG\r\n\x1a\n' + chunk(b'IHDR', struct.pack('>IIB4B', side, side, 8, 2, 0, 0, 0))
            + chunk(b'IDAT', zlib.compress(rows)) + chunk(b'IEND', b''))


def json_text(scale: int) -> bytes:
    return json.dumps([{'name': word + '\u00e9', 'id': n, 'weight': n / 7, 'tags': [True, None, -n]}
                       for n, word in enumerate(words(8 * scale))]).encode()


def javascript(scale: int) -> bytes:
    """It has no loop statement, which a changed byte could make endless."""
    return b'''
        function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        var seen = {};
        Array(%d).join("ab,").split(",").map(function (text, i) {
            seen[text + i %% 50] = fib(i %% 9);
            return (text + i * 7919 %% 1000).replace(/b(\\d)/, "$1-").toUpperCase();
        }).sort().join() + JSON.stringify(seen);
    ''' % (6 * scale)


def prose(scale: int) -> bytes:
    return ' '.join(words(150 * scale)).encode()


def sql(scale: int) -> bytes:
    return ''.join(f'''
        SELECT t.{word}_, count(*) FROM t JOIN (SELECT * FROM u) ON t.id = u.id + {n}
          WHERE NOT a LIKE '{word}%' AND b IN (1, 2.5) GROUP BY 1 ORDER BY c / 2 LIMIT {n};
        UPDATE t SET a = CASE WHEN b >= {n} THEN 'it''s' ELSE c * (d - 1) END; -- {word}
    ''' for n, word in enumerate(words(3 * scale))).encode()


def xml(scale: int) -> bytes:
    items = ''.join(f'<item n="{n}">{word} &amp; <b>&e;</b><!-- {word} --></item>\n'
                    for n, word in enumerate(words(8 * scale)))
    return f'<?xml version="1.0"?><!DOCTYPE l [<!ENTITY e "text">]><l>{items}</l>'.encode()


def variants(seed: bytes, count: int) -> list[bytes]:
    """As a fuzzer makes them: the seed with up to three bits flipped, so many are invalid."""
    generator = random.Random(1)
    made = []
    for number in range(count):
        variant = bytearray(seed)
        for _ in range(number % 4):
            variant[generator.randrange(len(seed))] ^= 1 << generator.randrange(8)
        made.append(bytes(variant))
    return made
