"""Debian's servers with --socket, beside replaying the same messages over a loopback socket.

Both run with no privilege, in a network namespace that has only loopback. The replay is the most
that a fuzzer with real sockets could do: it takes no coverage, and never resets the server.
"""

import os
import re
import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Iterator

from fuzzing import REPLAY_SECONDS, SETTINGS, Setup, open_to_all, replay_rate, write_files
from harness import Bench, Command, Comparison, Failed, Row, Unavailable, on_one_core, run

NEXT = b'-=^..^=-'
LOOPBACK = 'replay over loopback'
CAMPAIGN_SECONDS = 8
LEAST_STABILITY = 90
SEARCH_PATH = os.pathsep.join([os.environ['PATH'], '/usr/sbin', '/opt/hwcov-servers/usr/bin',
                               '/opt/hwcov-servers/usr/sbin'])


@dataclass(frozen=True)
class Server:
    command: str  # {folder} has the files
    socket: str
    messages: list[bytes]
    files: dict[str, str] = field(default_factory=dict)
    greets: bool = False
    least_rate: float | None = None

    @property
    def name(self) -> str:
        return self.command.split()[0]


SERVERS = [
    Server('dnsmasq --no-daemon --conf-file= --no-resolv --no-hosts -p 5353 -A /test/192.0.2.1',
           'udp:5353', [b'\1\2\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1',
                        b'\3\4\1\0\0\1\0\0\0\0\0\0\1b\4test\0\0\x1c\0\1'], least_rate=3000),
    Server('lighttpd -D -f {folder}/conf', 'tcp:8080',
           [b'GET /conf HTTP/1.1\r\nHost: a\r\n\r\n', b'HEAD /none HTTP/1.1\r\nHost: a\r\n\r\n'],
           {'conf': 'server.document-root="{folder}"\nserver.port=8080\n'
                    'server.compat-module-load="disable"\nserver.modules=("mod_staticfile")\n'}),
    Server('redis-server --port 6379 --dir {folder}', 'tcp:6379',
           [b'SET a 1\r\n', b'INCR a\r\n', b'GET a\r\n']),
    Server('memcached', 'tcp:11211', [b'set a 0 0 2\r\nhi\r\n', b'get a\r\n', b'delete a\r\n']),
    Server('vsftpd {folder}/conf', 'tcp:2121',
           [b'USER anonymous\r\n', b'PASS a\r\n', b'PWD\r\n', b'QUIT\r\n'],
           {'conf': 'listen=YES\nlisten_port=2121\nrun_as_launching_user=YES\n'
                    'ftp_username=nobody\nanon_root={folder}\n'}, greets=True),
]


@dataclass(frozen=True)
class Stage:
    """Where a server runs. The build is mounted at `build`, as its user may not reach it."""
    isolate: Command
    build: Path
    command: Command
    seed: bytes


def prepare(bench: Bench, server: Server) -> Stage:
    program = shutil.which(server.name, path=SEARCH_PATH)
    if not program:
        raise Unavailable(f'{server.name} is not installed; run scripts/install-packages')
    bench.built('tests/network/real-peer')
    build, folder = bench.scratch / 'build', bench.scratch / server.name
    build.mkdir(exist_ok=True)
    open_to_all(bench.scratch)
    isolate: Command = [bench.built('tests/network/isolate'), bench.build, build, '--',
                        'env', f'XDG_CACHE_HOME={bench.scratch}/cache']
    # vsftpd reads only files of its own user.
    run([*isolate, 'mkdir', folder])
    for name, text in server.files.items():
        run([*isolate, 'sh', '-c', 'printf %s "$0" > "$1"', text.format(folder=folder),
             folder / name])
    return Stage(isolate, build, [program, *server.command.format(folder=folder).split()[1:]],
                 NEXT.join(server.messages))


def loopback_rate(bench: Bench, server: Server, stage: Stage) -> float:
    seeds = write_files(bench, [stage.seed])
    open_to_all(seeds)
    printed = run(on_one_core([*stage.isolate, stage.build / 'tests/network/real-peer',
                               *(['--greeted'] if server.greets else []), '--seconds',
                               str(REPLAY_SECONDS), server.socket, seeds / '0',
                               *stage.command])).output
    rate = re.search(r'replayed (\S+) a second', printed)
    if not rate:
        raise Failed(f'{server.name} does not answer:\n{printed[-1000:]}')
    return float(rate[1])


def rates(bench: Bench) -> Iterator[Comparison]:
    for server in SERVERS:
        stage = prepare(bench, server)
        setup = Setup([stage.build / 'hwcov', 'afl', '--socket', server.socket, '--',
                       *stage.command], wrapper=stage.isolate)
        best = bench.in_turn({
            'hwcov': partial(replay_rate, bench, setup, stage.seed, input_count=1),
            LOOPBACK: partial(loopback_rate, bench, server, stage)}, max)
        yield Comparison(server.name, 'exec/s', best['hwcov'], LOOPBACK, best[LOOPBACK])


def campaigns(bench: Bench) -> Iterator[Comparison]:
    for server in SERVERS:
        stage = prepare(bench, server)
        seeds, out = write_files(bench, [stage.seed]), bench.scratch / f'out-{server.name}'
        open_to_all(seeds)
        run(on_one_core([*stage.isolate, stage.build / 'hwcov', 'fuzz', '-j', '1', '-V',
                         str(CAMPAIGN_SECONDS), '--socket', server.socket, '-i', seeds, '-o', out,
                         '--', *stage.command]), SETTINGS, str(bench.scratch))
        stats = dict(re.findall(r'(\w+) *: ([\d.]+)', (out / 'main/fuzzer_stats').read_text()))
        yield Comparison(f'{server.name}, stability', '%', float(stats['stability']), 'limit',
                         LEAST_STABILITY, 1)
        if server.least_rate:
            yield Comparison(server.name, 'exec/s', float(stats['execs_per_sec']), 'limit',
                             server.least_rate, 1)


ROWS = [Row('servers', "afl-fuzz on Debian's servers with --socket", rates),
        Row('servers-campaign', 'the first seconds of `hwcov fuzz` on each of them', campaigns)]
