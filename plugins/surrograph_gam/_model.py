"""The GAM-GCN module."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from surrograph_gam import _storage, _training
from surrograph_gam._additive import Additive

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class GAMGCN(Additive):
    """An intercept plus one small GCN per term. A term is a feature, or a pair of features.

    The output is raw: logits for a classifier, values for a regression.

    Time grows as nodes x terms x members x width squared, and memory as nodes x terms x members x
    outputs. A model of nodes trains on the whole graph at each step.

    Parameters
    ----------
    in_features
        The width of `x`.
    out_features
        The number of classes or of values.
    hidden
        The widths of each term's hidden layers. Messages travel `len(hidden) + 1` hops.
    self_path
        Give every layer a second weight for the node's own state. Plain GCN layers
        (False) average a node's features with its neighbours' before anything is learnt.
    interactions
        "all", or pairs of features by name or position (GAM-GCN-I). A pair can also learn what its
        features do alone.
    pooling
        "mean" or "sum" for one output per graph; None for one per node.
    members
        The size of the ensemble. Members learn apart, and their outputs are averaged.
    dropout
        The share of weights dropped in each training step.
    term_dropout
        The share of terms dropped from each output in training.
    feature_names
        For tables and plots. The default is "x0", "x1" and so on.

    Examples
    --------
    >>> import torch
    >>> from surrograph_gam import GAMGCN
    >>> GAMGCN(3, 2)(torch.ones(4, 3), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([4, 2])
    """

    def fit(
        self,
        data: Any,
        *,
        validation: Any = 0.1,
        task: Literal["classification", "regression"] | None = None,
        epochs: int = 1000,
        patience: int | None = 200,
        learning_rate: float = 0.01,
        weight_decay: float = 0.0,
        output_penalty: float = 0.0,
        batch_size: int = 32,
        rng: int | np.random.Generator | None = None,
        progress: bool | None = None,
    ) -> "pd.DataFrame":
        """Train from fresh weights, keep each member's best epoch, and switch to eval mode.

        It also standardises the data and fits the starting weights, which saves many epochs. If the
        validation loss rises early, try `weight_decay=1e-3` and a model with `term_dropout=0.1`.

        Args:
            data: A graph with `x`, `edge_index`, `y` and, if it has them, `edge_weight`,
                `train_mask` and `val_mask`. With `pooling`, a list or data set of graphs.
            validation: The share of the training rows to hold out where there is no `val_mask`;
                with `pooling`, also a list of graphs. With 0 the training loss stands in.
            task: By default, classification for whole-number types of `y`, else regression.
            epochs: The most passes over the data. The learning rate falls to zero over them.
            patience: Stop once no member has improved for this many epochs. None: never.
            learning_rate: Adam's, at the start.
            weight_decay: The penalty on the sum of the squared weights.
            output_penalty: The penalty on the squared contributions, summed over the terms.
            batch_size: Graphs per step, with `pooling`.
            rng: Seeds the weights, the split, the batches and dropout.
            progress: Show a bar. By default, once training proves long.

        Returns:
            `train_loss` and `val_loss` by epoch, averaged over the members and without penalties.
            A regression's loss is the mean squared error over the variance of `y`.

        Raises:
            FloatingPointError: The loss diverged. The model keeps the weights that it had.

        Examples
        --------
        >>> from surrograph_gam import GAMGCN
        >>> from surrograph_pyg import karate_club
        >>> model = GAMGCN(34, 4).fit(karate_club()[1], epochs=5)
        """
        settings = _training.Settings(
            epochs, patience, learning_rate, weight_decay, output_penalty, batch_size, progress
        )
        return _training.fit(self, data, validation, task, settings, np.random.default_rng(rng))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the weights and the configuration as one safetensors file.

        Examples
        --------
        >>> from surrograph_gam import GAMGCN
        >>> GAMGCN(3, 2).save("model.safetensors")
        """
        _storage.save(self, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a saved model, on the CPU and in eval mode. No code in the file is run.

        Examples
        --------
        >>> from surrograph_gam import GAMGCN
        >>> GAMGCN(3, 2).save("model.safetensors")
        >>> GAMGCN.load("model.safetensors").training
        False
        """
        return _storage.load(cls, path)

    def plot_shapes(
        self,
        x: Any,
        features: Iterable[int | str] | None = None,
        *,
        output: int | None = None,
        categorical: Iterable[int | str] | None = None,
    ) -> "Figure":
        """Each feature's main effect over its range in `x`, with members and the data's density.

        By default: the 12 most important `features`, every output, and bars for the features that
        take at most 10 values, all whole. If training saw no node without edges, a curve is an
        extrapolation.

        Examples
        --------
        >>> from surrograph_gam import GAMGCN
        >>> figure = GAMGCN(3, 1).plot_shapes(np.random.default_rng(0).random((20, 3)))
        """
        from surrograph_gam import _plots

        return _plots.shapes(self, x, features, output, categorical)

    def plot_importance(self, x: Any, *, top: int = 20) -> "Figure":
        """Bars for the `top` terms by `importance`.

        Examples
        --------
        >>> from surrograph_gam import GAMGCN
        >>> figure = GAMGCN(3, 1).plot_importance(np.random.default_rng(0).random((20, 3)))
        """
        from surrograph_gam import _plots

        return _plots.importance(self, x, top)

    def plot_interactions(
        self,
        x: Any,
        pairs: Iterable[Sequence[int | str]] | None = None,
        *,
        output: int | None = None,
    ) -> "Figure":
        """A heat map for each of `pairs`, by default the 6 most important.

        The default `output` is the last: a two-class model's positive class.

        Examples
        --------
        >>> from surrograph_gam import GAMGCN
        >>> model = GAMGCN(3, 1, interactions=[(0, 1)])
        >>> figure = model.plot_interactions(np.random.default_rng(0).random((20, 3)))
        """
        from surrograph_gam import _plots

        return _plots.interactions(self, x, pairs, output)
