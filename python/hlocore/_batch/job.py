"""The work on one input, which is the same in every process."""

from __future__ import annotations

import time
from contextlib import contextmanager

from .._analysis import Settings, module_record
from .._errors import HloError, ParseError
from .._record import Record
from .._schema import Origin, failure_record
from .inputs import Input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._schema import Fields


class Outcome(Record):
    """What one input gave: no `records` if it was passed over. `assumed` names the assumptions it used."""

    __slots__ = ("records", "errors", "assumed")  # noqa: RUF023 (the order of the fields)
    records: list[Fields]
    errors: list[HloError]
    assumed: set[str]

    @contextmanager
    def recording_failure(self, origin: Origin) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in the core is not an `Exception`.
            self.errors.append(_plain(error))
            self.records.append(failure_record(origin, self.errors[-1]))

    def packed(self) -> bytes:
        """As it travels and waits for its turn: compact, and of known size."""
        import pickle

        return pickle.dumps(self)


def analyze_input(input: Input, settings: Settings) -> Outcome:
    """Whatever goes wrong becomes a record."""
    outcome = Outcome([], [], set())
    with outcome.recording_failure(Origin(input.path, None)):
        for origin, module in input.modules():
            with outcome.recording_failure(origin):
                if isinstance(module, HloError):
                    raise module
                outcome.assumed.update(settings.assumed_in(module))
                outcome.records.append(module_record(origin, module, settings))
    return outcome


def _plain(error: BaseException) -> HloError:
    """An error without handles or frames, which would keep the module alive and travel with it."""
    if isinstance(error, ParseError):
        return ParseError(*error.args)
    if isinstance(error, HloError):
        return HloError(str(error))
    return HloError(f"the analysis failed with {type(error).__name__}: {error}".removesuffix(": "))


def death(input: Input, how: str) -> Outcome:
    """The outcome of an input that its worker did not survive."""
    error = HloError(f"the worker died while analysing this file: {how}")
    return Outcome([failure_record(Origin(input.path, None), error)], [error], set())


def analyze_some(inputs: list[Input], settings: Settings, seconds: float) -> Iterator[bytes]:
    """The packed outcomes of the first inputs. It stops after `seconds`, for others to share the rest."""
    deadline = time.monotonic() + seconds
    for input in inputs:
        yield analyze_input(input, settings).packed()
        if time.monotonic() > deadline:
            return


def packed_settings(settings: Settings) -> bytes:
    """Settings for another process, which cannot import a rule that is a lambda or belongs to a script."""
    import pickle

    if not settings.rules:
        return pickle.dumps(settings)
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(settings))
    except (pickle.PicklingError, TypeError) as error:
        raise HloError(f"the rules cannot be sent to a worker: {error}") from error
