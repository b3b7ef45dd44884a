"""The training loop behind `GAMGCN.fit`."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from surrograph.extend import progress_bar
from surrograph_gam import _inputs, _losses
from surrograph_gam._additive import Additive
from surrograph_gam._examples import Examples, batches, split_graphs, split_nodes

# Every loss starts near 1, so this is far past any stumble that training recovers from.
_DIVERGED = 1e6


@dataclass(frozen=True)
class Settings:
    epochs: int
    patience: int | None
    learning_rate: float
    weight_decay: float
    output_penalty: float
    batch_size: int
    progress: bool | None

    def __post_init__(self) -> None:
        _inputs.count("epochs", self.epochs)
        _inputs.count("batch_size", self.batch_size, 2)
        if self.patience is not None:
            _inputs.count("patience", self.patience)
        if not self.learning_rate > 0:
            raise ValueError(f"learning_rate must be positive, not {self.learning_rate}.")
        if not (self.weight_decay >= 0 and self.output_penalty >= 0):
            raise ValueError("weight_decay and output_penalty must be zero or more.")


def fit(
    model: Additive,
    data: Any,
    validation: Any,
    task: str | None,
    settings: Settings,
    rng: np.random.Generator,
) -> pd.DataFrame:
    split = split_nodes if model.pooling is None else split_graphs
    train, val = split(model, data, validation, rng)
    loss = _losses.choose(torch.cat([each.y for each in train + val]), model.out_features, task)
    before, mode = copy.deepcopy(model.state_dict()), model.training
    device = model.bias.device
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
            seed = int(rng.integers(2**63))
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                torch.cuda.default_generators[device.index].manual_seed(seed)
            trainer = _Trainer(model, train, val, loss, settings)
            history = trainer.run(rng)
    except BaseException:
        model.load_state_dict(before)
        model.train(mode)
        raise
    finally:
        model.zero_grad()
    model.eval()
    return history


class _Trainer:
    def __init__(
        self,
        model: Additive,
        train: list[Examples],
        val: list[Examples],
        loss: _losses.Loss,
        settings: Settings,
    ) -> None:
        self.model, self.train, self.loss, self.settings = model, train, loss, settings
        self.val = list(batches(val or train, settings.batch_size))
        self.x = torch.cat([each.x[each.rows] for each in train])
        # Keeps the outputs' spread, and the size of a step, alike for any number of terms or nodes.
        nodes = len(self.x) / len(train)
        pooled = {None: 1, "sum": nodes, "mean": 1 / nodes}[model.pooling]
        self.gain = 1 / math.sqrt(pooled * len(model.term_names))
        self.offset = torch.zeros_like(model.bias)
        self.unit = torch.ones_like(model.units.output_scale)
        model.reset_parameters()
        self._standardise()
        with torch.no_grad():
            sample = next(batches(_thin(train, 128), 128))
            inputs = model.spread_features(sample.x)
            model.networks(inputs, sample.edge_index, sample.edge_weight, calibrate=True)

    def run(self, rng: np.random.Generator) -> pd.DataFrame:
        model, settings = self.model, self.settings
        optimizer = torch.optim.Adam(model.parameters(), settings.learning_rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs)
        best = [parameter.detach().clone() for parameter in model.parameters()]
        lowest = model.bias.new_full((model.members,), math.inf)
        history, last_gain = [], 0
        with progress_bar(settings.progress, settings.epochs, "Fitting", "epoch") as bar:
            for epoch in range(1, settings.epochs + 1):
                train_loss = self._train(optimizer, rng)
                schedule.step()
                val_loss = self._validate()
                if not (train_loss < _DIVERGED and val_loss.isfinite().all()):
                    raise FloatingPointError(
                        f"The loss diverged in epoch {epoch}. Try a learning_rate below "
                        f"{settings.learning_rate:g}, and look for extreme values in x and y."
                    )
                history.append((epoch, train_loss, val_loss.mean().item()))
                bar.set_postfix(train=train_loss, val=history[-1][2], refresh=False)
                bar.update()
                if (better := val_loss < lowest).any():
                    lowest, last_gain = torch.minimum(lowest, val_loss), epoch
                    for kept, now in zip(best, model.parameters(), strict=True):
                        self._by_member(kept)[better] = self._by_member(now.detach())[better]
                elif epoch - last_gain == settings.patience:
                    break
        for kept, now in zip(best, model.parameters(), strict=True):
            now.detach().copy_(kept)
        self._centre()
        return pd.DataFrame(history, columns=["epoch", "train_loss", "val_loss"]).set_index("epoch")

    def _by_member(self, parameter: Tensor) -> Tensor:
        return parameter.view(self.model.members, -1)

    def _train(self, optimizer: torch.optim.Optimizer, rng: np.random.Generator) -> float:
        model, settings = self.model.train(), self.settings
        shuffled = [self.train[i] for i in rng.permutation(len(self.train))]
        total = rows = 0.0
        for examples in batches(shuffled, settings.batch_size):
            optimizer.zero_grad()
            losses, terms = self._losses(examples)
            objective = losses.sum()
            if settings.output_penalty:
                size = (self.gain * terms).square().mean((0, 3)).sum()
                objective = objective + settings.output_penalty * size
            if settings.weight_decay:
                size = torch.stack([w.square().sum() for w in model.networks.weights]).sum()
                objective = objective + settings.weight_decay * size
            objective.backward()
            optimizer.step()
            total += losses.mean().item() * len(examples.y)
            rows += len(examples.y)
        return total / rows

    @torch.no_grad()
    def _validate(self) -> Tensor:
        self.model.eval()
        if self.model.pooling:
            self.offset = self._mean_total(_thin(self.train, 512))
        totals = torch.stack([self._losses(each)[0] * len(each.y) for each in self.val])
        return totals.sum(0) / sum(len(each.y) for each in self.val)

    def _mean_total(self, graphs: list[Examples]) -> Tensor:
        """(members, outputs): the sum of the terms, averaged over `graphs`."""
        totals = [self._terms(each).sum(2) for each in batches(graphs, self.settings.batch_size)]
        return torch.cat(totals).mean(0)

    def _terms(self, examples: Examples) -> Tensor:
        model = self.model
        terms = model.raw_terms(examples.x, examples.edge_index, examples.edge_weight)
        return model.pool_terms(terms, examples.batch)[examples.rows]

    def _losses(self, examples: Examples) -> tuple[Tensor, Tensor]:
        """Each member's loss, and the terms of the rows that it was taken on."""
        model, terms = self.model, self._terms(examples)
        total = model.drop_terms(terms).sum(2)
        if model.pooling:
            # Pooled terms differ little between graphs, and each step shifts them all by more than
            # that. Centring them, as batch norm would, lets the differences be learnt.
            total = total - (total.mean(0) if model.training else self.offset)
        out = self.gain * (total + model.bias)
        if self.loss is not _losses.squared_error:
            return self.loss(out + model.units.output_shift, examples.y), terms
        y = (examples.y.reshape(len(out), -1) - model.units.output_shift) / self.unit
        return self.loss(out, y.to(out)), terms

    def _standardise(self) -> None:
        model, x = self.model, self.x
        # Flags and constants are not centred: their zero means something, and a rare flag would
        # get a huge standard score.
        flag = ((x == 0) | (x == x.amax(0))).all(0) | (x == x[0]).all(0)
        scale = torch.where(flag, x.abs().amax(0), x.double().std(0, correction=0))
        model.units.input_shift.copy_(torch.where(flag, 0, x.double().mean(0)))
        model.units.input_scale.copy_(torch.where(scale > 0, scale, 1))
        y = torch.cat([each.y.reshape(len(each.y), -1) for each in self.train]).double()
        if self.loss is _losses.squared_error:
            shift, spread = y.mean(0), y.std(0, correction=0)
            self.unit.copy_(torch.where(spread > 0, spread, 1))
        elif self.loss is _losses.cross_entropy:
            shift = y.long().flatten().bincount(minlength=model.out_features).log1p()
            shift = shift - shift.mean()
        else:
            shift = ((y.sum(0) + 1) / (len(y) + 2)).logit()
        model.units.output_shift.copy_(shift)
        model.units.output_scale.copy_(self.gain * self.unit)

    @torch.no_grad()
    def _centre(self) -> None:
        """Fix the offsets that the loss leaves free."""
        model = self.model
        weight, bias = model.networks.weights[-1], model.networks.biases[-1]
        if model.pooling:
            model.bias.sub_(self._mean_total(self.train))
        if self.loss is _losses.cross_entropy:
            # What a term adds to every class alike would count as importance.
            for parameter in (weight, bias, model.bias):
                parameter -= parameter.mean(-1, keepdim=True)
        # Under a sum, a term's offset is its effect per node, and cannot move to the intercept.
        if model.pooling != "sum":
            sums = [model.raw_terms(x, None, None).sum(0) for x in self.x.split(1024)]
            means = torch.stack(sums).sum(0) / len(self.x)
            bias -= means.flatten(0, 1)
            model.bias.add_(means.sum(1))


def _thin(graphs: list[Examples], most: int) -> list[Examples]:
    return graphs[:: math.ceil(len(graphs) / most)]
