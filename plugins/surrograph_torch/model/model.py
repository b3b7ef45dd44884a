"""The user's model, which is called from the same state each time and left as it was found."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any

import torch

from surrograph.extend import Noise, Options
from surrograph_torch.model.devices import InRange
from surrograph_torch.model.fingerprints import fingerprint
from surrograph_torch.model.modules import joined, layers_of, parts_of, unwrap
from surrograph_torch.model.precision import arithmetic_error
from surrograph_torch.model.session import differentiating, evaluating, settings_of
from surrograph_torch.model.state import Snapshot
from surrograph_torch.model.stored import stored_by

# A model that has written nothing to itself in so many calls is taken to have no memory.
_CALLS_COMPARED = 2


def model_may_fail() -> suppress:
    """For a trial call. A user's model may raise anything on a graph that it does not expect."""
    return suppress(Exception)


class TorchModel:
    """The model, with the modules that `forward=` and `transform=` refer to."""

    def __init__(self, model: Any, options: Options, device: torch.device) -> None:
        """`device` is the graph's, which serves if the model has no parameters."""
        self.given = unwrap(model)
        if options.forward is None and (isinstance(model, type) or not callable(self.given)):
            raise TypeError(
                f"The model must be callable, with its weights loaded; got {type(model).__name__}. "
                "Pass the module itself, not its class or its state_dict()."
            )
        listed = self.given if isinstance(self.given, list | tuple) else [self.given]
        self.parts = parts_of(*listed, options.forward, options.transform)
        self.module = joined(self.parts)
        self.layers = layers_of(self.module)
        self.noise = Noise(chain(self.parts, *(vars(layer).values() for layer in self.layers)))
        self.device = next((weight.device for weight in self.weights()), device)

        self.needs_gradients = False
        """Whether the forward pass itself differentiates, as a model of forces does."""
        self.cache_emptiers: list[Callable[[], object]] = []
        """Each empties one of the model's own caches, before every call."""
        self.last_version: Hashable = None

        self._helpers = [part for part in self.parts if _may_hold_state(part)]
        self._snapshots: list[Snapshot] = []
        self._has_memory: bool | None = None
        self._n_calls = 0
        self._n_holding_noise = 0

    def weights(self) -> list[torch.Tensor]:
        """The parameters and buffers, several times faster than torch lists them."""
        weights = {}
        for layer in self.layers:
            for weight in (*layer._parameters.values(), *layer._buffers.values()):
                if weight is not None and not torch.nn.parameter.is_lazy(weight):
                    weights[id(weight)] = weight
        return list(weights.values())

    def version(self) -> Hashable:
        """A value that changes with any weight, stored tensor or setting."""
        layers = layers_of(self.module)
        stored = [item.value for item in stored_by(layers, self.parts) if "cache" not in item.name]
        settings = settings_of(layers), arithmetic_error(self.device)
        self.last_version = fingerprint([*self.weights(), *stored]), settings
        return self.last_version

    @contextmanager
    def session(self) -> Iterator[None]:
        """Ready the model for changed graphs, and afterwards put it back as it was."""
        thorough = self._has_memory is not False
        with evaluating(self.module, self.device, self.noise, self._helpers, thorough) as snapshot:
            self._snapshots.append(snapshot)
            try:
                yield
            finally:
                self._snapshots.pop()
                if snapshot.was_written:
                    self._has_memory = True
                elif self._has_memory is None and self._n_calls > _CALLS_COMPARED:
                    self._has_memory = False

    @contextmanager
    def holding_noise(self) -> Iterator[None]:
        self._n_holding_noise += 1
        try:
            yield
        finally:
            self._n_holding_noise -= 1

    @property
    def is_holding_noise(self) -> bool:
        return self._n_holding_noise > 0

    def rewind(self) -> None:
        """Undo what the last call did to the model, such as filling a cache or a memory."""
        if not self._snapshots:
            return
        snapshot = self._snapshots[-1]
        snapshot.restore(compare=bool(self._has_memory) or 0 < self._n_calls <= _CALLS_COMPARED)
        if snapshot.was_written:
            self._has_memory = True
        for empty in self.cache_emptiers:
            empty()

    def fresh_call(self) -> ExitStack:
        """Rewind the model, and give the context that one call of it needs."""
        self.rewind()
        self._n_calls += 1
        context = ExitStack()
        if self.needs_gradients:
            context.enter_context(differentiating(self.weights()))
        if self.device.type != "cpu":
            context.enter_context(InRange())
        return context


def _may_hold_state(part: object) -> bool:
    if type(part) is dict:
        return True
    return hasattr(part, "__dict__") and not torch.is_tensor(part) and not callable(part)
