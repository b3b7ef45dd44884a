"""The random generators that a model can draw from: seeded for it, and then put back."""

import inspect
import pickle
import random
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

# The global generators are the whole process's, so one thread at a time has them.
_TURN = threading.RLock()


def referred_to(value: Any, depth: int) -> Iterator[Any]:
    """A function or object, and what its closure, globals or attributes hold, so many steps on.

    Examples
    --------
    >>> from surrograph.extend import referred_to
    >>> weights = [1.0]
    >>> weights in referred_to(lambda x, w=weights: w[0] * x, 1)
    True
    """
    if inspect.ismethod(value):
        yield from referred_to(value.__func__, depth)
        value = value.__self__
    yield value
    if not depth or isinstance(value, type) or inspect.ismodule(value):
        return
    held = list(getattr(value, "__dict__", {}).values())
    if isinstance(value, partial):
        held = [value.func, *value.args, *value.keywords.values()]
    elif inspect.isfunction(value):
        with suppress(ValueError):  # a variable of the closure that is not set yet
            names = inspect.getclosurevars(value)
            held = [*names.nonlocals.values(), *names.globals.values()]
        held += value.__defaults__ or ()
    for item in held:
        yield from referred_to(item, depth - 1)


class Noise:
    """The global generators of Python, numpy and torch, and any that are among `objects`.

    Examples
    --------
    >>> import random
    >>> from surrograph.extend import Noise
    >>> noise, before = Noise(()), random.getstate()
    >>> with noise.borrowed():
    ...     noise.seed(7)
    >>> random.getstate() == before
    True
    """

    def __init__(self, objects: Iterable[Any]) -> None:
        torch = sys.modules.get("torch")  # whoever draws from torch has imported it
        kinds: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
        kinds += (torch.Generator,) if torch else ()
        listed = list(objects)
        # A model has thousands of attributes, of a dozen types.
        types = {t for t in set(map(type, listed)) if issubclass(t, kinds)} - {random.SystemRandom}
        self._own = list({id(o): o for o in listed if type(o) in types}.values()) if types else []

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Have the generators to this thread, and leave them as they were found."""
        with _TURN:
            saved = [(generator, _state(generator)) for generator in self._generators()]
            try:
                yield
            finally:
                for generator, state in saved:
                    _set_state(generator, state)

    def seed(self, *numbers: int) -> None:
        """Make the next draws depend on these numbers alone."""
        generators = self._generators()
        seeds = np.random.SeedSequence(numbers).generate_state(len(generators)).tolist()
        for generator, seed in zip(generators, seeds, strict=True):
            if isinstance(generator, np.random.Generator):
                make: Any = type(generator.bit_generator)
                _set_state(generator, make(seed).state)
            else:
                (getattr(generator, "manual_seed", None) or generator.seed)(seed)

    def position(self) -> bytes:
        """A value that changes with every draw."""
        states = (_state(generator) for generator in self._generators())
        return pickle.dumps([s.numpy() if hasattr(s, "numpy") else s for s in states])

    def _generators(self) -> list[Any]:
        torch = sys.modules.get("torch")
        of_torch = [torch.default_generator, *torch.cuda.default_generators] if torch else []
        return [*self._own, random, np.random, *of_torch]


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return (getattr(generator, "getstate", None) or generator.get_state)()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (getattr(generator, "setstate", None) or generator.set_state)(state)
