"""What is known of a model, for one kind of target."""

from dataclasses import dataclass

from surrograph.extend import Task
from surrograph_torch.arrays import Ints, Outputs
from surrograph_torch.calls import Call
from surrograph_torch.inputs.gathering import Inputs
from surrograph_torch.model.stored import Stored
from surrograph_torch.outputs import OutputPath
from surrograph_torch.tracing.tracer import Trace


@dataclass(frozen=True, eq=False)
class ModelProfile:
    """Made by `inspect_model`, from a traced call on the user's own graph."""

    call: Call
    """Which function is called, and what each of its parameters gets."""
    description: str
    """The call in words, such as "model(x, edge_index)"."""
    inputs: Inputs
    """The attributes that the model reads, and what each is."""
    output: OutputPath
    """Where the prediction lies in all that the model returns."""
    trace: Trace
    """The message-passing steps of the call, and what else went into its prediction."""
    eps: float
    """The relative rounding error of the model's arithmetic."""

    task: Task
    """The target that the model was inspected for."""
    anchors: Ints
    """For links, the pairs that were scored, numbered within their types."""
    rows: Outputs
    """The prediction, with any noise frozen."""

    is_random: bool = False
    """Whether what the model draws from a generator reaches its output."""
    shares_noise: bool = False
    """Whether it draws noise once for a call, as for weights, which copies would share."""

    @property
    def stored(self) -> list[Stored]:
        """The model's own tensors that are shaped like the graph and reach the prediction."""
        sources = self.trace.output.sources
        stored = [source for source in sources if isinstance(source, Stored)]
        return sorted(stored, key=lambda item: item.name)
