"""Run calls on the workers of a Dask scheduler. Say what is being waited for, and fail in one line."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from trpca_cli.errors import InputError
from trpca_cli.extras import require
from trpca_cli.formats.file_request import quiet

RESUMING = "The same command and output_dir resume from the finished tiles"
#: Seconds to wait for a scheduler's answer, and between two questions about its workers.
_TIMEOUT, _INTERVAL = 15.0, 1.0


@dataclass(frozen=True)
class _Call:
    """Unpickling it makes the call.

    A task is then `pickle.loads` of some bytes, which a scheduler passes on without this package. A worker that lacks
    the package fails in that task, where it would otherwise drop its connection in silence.
    """

    function: Callable[[], object]

    def __reduce__(self) -> tuple[Callable[[], object], tuple[()]]:
        return self.function, ()


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    require("distributed", "cluster", f"scheduler={address}")
    from distributed import Client

    # Dask logs a traceback for each failure, and warns of every library whose version differs on a worker.
    with quiet():
        try:
            client = Client(address, timeout=_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"scheduler={address}: no Dask scheduler answers there ({error}). {RESUMING}") from None
        try:
            yield client
        finally:
            with suppress(OSError, CancelledError):
                client.close(timeout=_TIMEOUT)


def require_scheduler(address: str) -> None:
    with _connected(address):
        pass


def run_on_cluster(
    address: str, calls: Sequence[Callable[[], object]], say: Callable[[str], None], advance: Callable[[], object]
) -> list:
    """The calls' results, in order. Without a worker it waits, since a queue may yet grant one."""
    lost = InputError(f"scheduler={address} has ended, or no longer answers. {RESUMING}")
    with _connected(address) as client:
        try:
            futures = client.map(pickle.loads, [pickle.dumps(_Call(call)) for call in calls], key="tile", pure=False)
            failure = _first_failure(client, futures, address, say, advance)
            if failure is None:
                return list(client.gather(futures))
        except Exception as error:
            # What Dask raises depends on the moment at which the connection broke.
            if isinstance(error, OSError | CancelledError) or client.status != "running":
                raise lost from None
            raise
    raise _explained(failure)


def _first_failure(
    client: Any, futures: list, address: str, say: Callable[[str], None], advance: Callable[[], object]
) -> BaseException | None:
    """Wait until all have finished, or one has failed."""
    pending, asked, said = futures, -_INTERVAL, None
    while pending:
        states = [future.status for future in pending]
        if "error" in states:
            return pending[states.index("error")].exception(timeout=_TIMEOUT)
        if "cancelled" in states or client.status != "running":
            raise CancelledError
        for _ in range(states.count("finished")):
            advance()
        pending = [future for future, state in zip(pending, states, strict=True) if state != "finished"]
        if pending and time.monotonic() > asked + _INTERVAL:
            asked, reason = time.monotonic(), _blocking_cause(client, address)
            if reason and reason != said:
                say(f"{reason} Ctrl-C stops the wait. {RESUMING}.")
            said = reason
        time.sleep(_INTERVAL / 20)
    return None


def _blocking_cause(client: Any, address: str) -> str | None:
    """What keeps every task waiting, if anything does."""
    if (scheduler := client.scheduler) is None:
        raise CancelledError
    if client.sync(scheduler.ncores_running, callback_timeout=_TIMEOUT):
        return None
    if client.sync(scheduler.ncores, callback_timeout=_TIMEOUT):
        return f"Waiting for the workers of {address}, which Dask has paused. Give them a higher memory limit."
    return f"Waiting for a worker to join {address}."


def _explained(failure: BaseException) -> BaseException:
    from distributed import KilledWorker

    if isinstance(failure, KilledWorker):
        return InputError(f"a tile killed every worker that it ran on; lower memory. {RESUMING}")
    # Pickle says the latter where another version of the package lacks a name.
    if isinstance(failure, ImportError) or str(failure).startswith("Can't get attribute"):
        cause = " ".join(str(failure).split())[:120]
        return InputError(f"a Dask worker cannot run this trpca-run ({cause}); install it there. {RESUMING}")
    return failure
