"""What hardware capture costs for each run, apart from decoding."""

from functools import partial
from statistics import median
from typing import Iterable

from harness import Bench, Comparison, Failed, Row, Unavailable, on_one_core, run

LIMIT_MICROSECONDS = 5


def measure(event: str, reset: str, bench: Bench) -> float:
    command = on_one_core([bench.built('bench/capture-setup'), event, reset])
    try:
        # Noise moves a difference both ways, so the least would flatter it.
        return bench.in_turn({event: lambda: float(run(command).output)}, median)[event]
    except Failed as refusal:
        raise Unavailable(str(refusal).strip().splitlines()[-1]) from refusal


def set_up_cost(event: str, bench: Bench) -> Iterable[Comparison]:
    for reset in ('snapshot', 'fork'):
        # The limit is set for the perf core alone; a real driver adds to it, and so does a fork.
        yield Comparison(f'{event} event, {reset}', 'µs a run', measure(event, reset, bench),
                         'limit', LIMIT_MICROSECONDS, lower_is_better=True,
                         target=1 if (event, reset) == ('software', 'snapshot') else None)


ROWS = [
    Row('capture-setup', 'all that capture adds to an empty run, with a software event',
        partial(set_up_cost, 'software')),
    Row('capture-setup-pt', 'the same with Intel PT', partial(set_up_cost, 'pt')),
    Row('capture-setup-etm', 'the same with CoreSight', partial(set_up_cost, 'etm')),
]
