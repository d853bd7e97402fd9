"""What hardware capture costs for each run, apart from decoding."""

from functools import partial
from typing import Iterable

from harness import Bench, Comparison, Failed, Row, Unavailable, on_one_core, run

LIMIT_MICROSECONDS = 40


def set_up_cost(event: str, bench: Bench) -> Iterable[Comparison]:
    command = on_one_core([bench.built('bench/capture-setup'), event])
    try:
        cost = bench.in_turn({event: lambda: float(run(command).output)})[event]
    except Failed as refusal:
        raise Unavailable(str(refusal).strip().splitlines()[-1]) from refusal
    # The limit is set for the perf core alone; a real driver adds to it.
    yield Comparison(f'{event} event', 'µs a run', cost, 'limit', LIMIT_MICROSECONDS,
                     target=1 if event == 'software' else None, lower_is_better=True)


ROWS = [
    Row('capture-setup', 'opening and closing the perf events of a run, with a software event',
        partial(set_up_cost, 'software')),
    Row('capture-setup-pt', 'the same with Intel PT', partial(set_up_cost, 'pt')),
    Row('capture-setup-etm', 'the same with CoreSight', partial(set_up_cost, 'etm')),
]
