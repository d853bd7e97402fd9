"""Runs a command by itself, or through `hwcov afl` as afl-fuzz would, and takes what it printed."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

ENVIRONMENT = {'PATH': '/usr/bin:/bin', 'LC_ALL': 'C.UTF-8', 'HOME': '/nonexistent'}
TIME_LIMIT = 200
NOT_FOUND = 127
TIMED_OUT = 'timeout'


class ServerFailed(Exception):
    pass


def observe(argv, folder, time_limit=TIME_LIMIT):
    """The code as a shell gives it, standard output and standard error."""
    try:
        done = subprocess.run(argv, cwd=folder, env={**ENVIRONMENT, 'PWD': str(folder)},
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=time_limit)
    except FileNotFoundError:
        return NOT_FOUND, b'', b''
    except subprocess.TimeoutExpired as expired:
        return TIMED_OUT, b'', expired.stderr or b''
    code = done.returncode
    return code if code >= 0 else 128 - code, done.stdout, done.stderr


def first_difference(output, wanted):
    at = len(os.path.commonprefix([output, wanted]))
    return f'from byte {at}: {output[at:at + 60]!r}, not {wanted[at:at + 60]!r}'


class Server:
    """`hwcov afl` with the defaults that afl-fuzz gets. A silent one prints to /dev/null."""

    def __init__(self, build, options, argv, folder, silent=False):
        self.scratch = tempfile.TemporaryDirectory(prefix='hwcov-differential-')
        self.own = Path(self.scratch.name)
        self.streams = [open(self.own / name, 'w+b') for name in ('stdout', 'stderr')]
        out, err = (os.devnull if silent else shlex.quote(each.name) for each in self.streams)
        words = [word.replace('@@', f'{self.own}/.cur_input') for word in argv]
        command = shlex.join(['exec', str(build / 'hwcov'), 'afl', *options, '--', *words])
        self.client = subprocess.Popen(
            [build / 'tests/run/afl-feed', self.own, f'{command} >>{out} 2>>{err}'], cwd=folder,
            env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            bufsize=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        for stream in self.streams:
            stream.close()
        self.scratch.cleanup()

    def stop(self):
        if self.client.returncode is None:
            self.client.communicate()

    def observe(self, content):
        """One run, given as observe() gives it."""
        (self.own / 'next').write_bytes(content)
        try:
            self.client.stdin.write(bytes(self.own / 'next') + b'\n')
            code = int(self.client.stdout.readline())
        except (BrokenPipeError, ValueError):
            said = self.client.communicate()[1] + self.streams[1].read()[-500:]
            raise ServerFailed(said.decode(errors='replace').strip()) from None
        return code, *(stream.read() for stream in self.streams)

    def final_status(self):
        self.stop()
        return json.loads((self.own / 'hwcov-status.json').read_text())
