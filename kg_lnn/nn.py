"""A relation's rules as a torch module, to train by themselves or beside any other link predictor."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from ._api.graph import Graph
from ._api.learn import learn
from ._api.model import Model
from ._api.templates import Template
from ._base.devices import to_device
from ._base.errors import KgLnnError
from ._graph.pyg import edge_stores, from_hetero_data, node_names, truths_of
from ._graph.steps import step_of
from ._grounding.tensor.edges import edges_of
from ._inference.engine import Engine
from ._learning.calibration import recalibrated
from ._learning.differentiable import Parameters, Pass
from ._rules.tree import RelationHead

__all__ = ["RuleNetwork"]

_GRAPHS_KEPT = 2  # one to train on and one to validate on


class RuleNetwork(nn.Module):
    """The network of one relation. Until it is trained, a pair's logit is the `score` that the model gives it.

    Its weights meet the logic's constraints whatever an optimiser does. Gradients reach them, and the `truth` of
    any edges that have one.

    Args:
        model_or_template: A `Model`, or else a `Template`, its text or "chain:N". A template is learned from the
            first data that the network is given, so an optimiser may be made before that, but no state be loaded.
        edge_type: (node type, relation, node type), of the pairs that it scores.
    """

    def __init__(self, model_or_template: Model | Template | str, edge_type: tuple[str, str, str]) -> None:
        super().__init__()
        if not isinstance(model_or_template, Model | Template | str):
            raise KgLnnError(f"expected a Model or a template, not {type(model_or_template).__name__}")
        if not (isinstance(edge_type, tuple | list) and len(edge_type) == 3):
            raise KgLnnError(f"an edge type is (node type, relation, node type), not {edge_type!r}")
        self.edge_type, self._given = tuple(edge_type), model_or_template
        self.free = nn.UninitializedParameter()
        self._bound: list[_BoundData] = []  # the latest first
        # `to_hetero_data` may have spelled the relation otherwise, which only the data can tell.
        if isinstance(model_or_template, Model) and model_or_template._directory.find(edge_type[1]):
            self._begin(model_or_template, edge_type[1])

    def forward(self, data: HeteroData, edge_label_index: Tensor) -> Tensor:
        """[2, pair] → [pair]. A pair that `data` holds is scored with itself hidden.

        In training mode so is its reverse, if the relation has every edge both ways.
        """
        if torch.is_inference_mode_enabled():
            # The indexes that a pass builds are kept, and training could not use those of inference mode.
            with torch.inference_mode(False), torch.no_grad():
                return self.forward(data, edge_label_index)
        bound = self._bind(data)
        heads, tails = bound.pairs(self.edge_type, edge_label_index)
        graph, predictor = bound.engine.graph, bound.engine.predictor(self._target)
        mirrors = [step_of(graph.relation_ids[self._target], True)] * (self.training and bound.is_symmetric)
        truths, edges = bound.truths(data), None
        if truths is not None or graph.device != "cpu":
            edges = copy(edges_of(graph))
            edges.truths = None if truths is None else truths[bound.row_of_edge]
        forward = Pass(self._layout, self.free.to(bound.device).double(), predictor, edges, truths)
        return forward.scores(predictor.queries(heads, tails, mirrors)).to(self.free.dtype)

    def to_model(self, data: HeteroData | None = None) -> Model:
        """The model with the network's weights. If they have moved, its confidences are counted again.

        Args:
            data: The graph to count on. By default the last one that the network was given.
        """
        bound = next(iter(self._bound), None) if data is None else self._bind(data)
        if nn.parameter.is_lazy(self.free):
            raise KgLnnError("the network has no rules until it is given data")
        free = self.free.detach().cpu()
        if torch.equal(free, self._layout.initial.to(free.dtype)):
            return self._model
        if not free.isfinite().all():
            raise KgLnnError("training has made a weight infinite or NaN; try a lower learning rate")
        if bound is None:
            raise KgLnnError("give to_model the data that the confidences are to be counted on")
        rules = recalibrated(bound.engine.graph.on("cpu"), self._target, self._layout.as_rules(free.double()))
        if ranking := bound.engine.predictor(self._target).ranking:
            rules = replace(rules, ranking_odds=ranking.odds)
        learned = self._model._learned
        return Model(replace(learned, relations={**learned.relations, self._target: rules}))

    def extra_repr(self) -> str:
        return repr(self.edge_type)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        if nn.parameter.is_lazy(self.free):
            raise KgLnnError("the network has no rules to load weights into until it is given data")
        super()._load_from_state_dict(*arguments, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_bound": []}

    def _bind(self, data: HeteroData) -> "_BoundData":
        if not isinstance(data, HeteroData):
            raise KgLnnError(f"expected a HeteroData, not {type(data).__name__}")
        if nn.parameter.is_lazy(self.free):
            names = {key: name for key, name, _ in edge_stores(data)}
            if self.edge_type not in names:
                raise KgLnnError(f"the data has no edge type {self.edge_type!r}")
            given, name = self._given, names[self.edge_type]
            self._begin(
                given if isinstance(given, Model) else learn(data, template=given, targets=name), name
            )
        bound = next((one for one in self._bound if one.is_of(data)), None) or _BoundData(
            self._model, self._target, data
        )
        self._bound = [bound, *(one for one in self._bound if one is not bound)][:_GRAPHS_KEPT]
        return bound

    def _begin(self, model: Model, relation: str) -> None:
        self._model, self._target = model, model._directory.require(relation)
        if (rules := model._learned.relations[self._target]).kind is not RelationHead:
            raise KgLnnError(f"{self._target!r} is no relation, and a RuleNetwork scores links")
        if rules.is_graded:
            raise KgLnnError(
                f"the rules for {self._target!r} compare values by ~, which a RuleNetwork cannot"
            )
        self._layout = Parameters(rules)
        self.free.materialize(self._layout.initial.shape)
        self.free.data.copy_(self._layout.initial)


class _BoundData:
    """A model on the edges of a `HeteroData`, however true they are. It serves until those edges change."""

    def __init__(self, model: Model, target: str, data: HeteroData) -> None:
        source = from_hetero_data(data, graded=False)
        self._indexes = [edges.edge_index.clone() for _, _, edges in edge_stores(data)]
        self._shape, self.device = _shape_of(data), self._indexes[0].device
        engine = Model(model._learned)._engine(Graph(source))
        self.engine = Engine(engine.learned, engine.source, engine.graph.on(str(self.device)))
        self._ids = {
            store: np.array([source.entity_ids[name] for name in own], np.int64)
            for store, own in node_names(data).items()
        }
        graph, self._rows = self.engine.graph, {}
        for key, name, edges in edge_stores(data):
            if name in graph.relation_ids:
                ends = self.pairs(key, edges.edge_index)
                both = [ends, ends[::-1]][: 1 + (name in engine.learned.undirected)]
                rows = np.insert(
                    np.hstack([np.array(one) for one in both]).T, 0, graph.relation_ids[name], axis=1
                )
                self._rows[key] = to_device(
                    np.searchsorted(graph._keys(graph.edges), graph._keys(rows)), self.device
                )
        relation, head, tail = graph.edges.T
        order = np.lexsort(
            (
                np.append(tail, head),
                np.append(head, tail),
                np.append(step_of(relation), step_of(relation, True)),
            )
        )
        self.row_of_edge = to_device(
            order % max(1, len(relation)), self.device
        )  # for each edge of the adjacency
        pairs = self.engine.known_pairs(target)
        self.is_symmetric = np.array_equal(pairs, pairs[np.lexsort(pairs.T), ::-1])

    def is_of(self, data: HeteroData) -> bool:
        now = (edges.edge_index for _, _, edges in edge_stores(data))
        return self._shape == _shape_of(data) and all(
            one.device == self.device and torch.equal(one, before)
            for one, before in zip(now, self._indexes, strict=True)
        )

    def pairs(self, edge_type: tuple[str, ...], index: Tensor) -> tuple[Any, Any]:
        """The ids of the pairs' heads and tails."""
        if not (
            isinstance(index, Tensor)
            and index.dim() == 2
            and len(index) == 2
            and not index.is_floating_point()
        ):
            raise KgLnnError("edge_label_index must be a tensor of whole numbers, with the shape [2, pairs]")
        ends = []
        for store, own in zip(edge_type[::2], index.cpu().numpy(), strict=True):
            ids = self._ids.get(store, np.zeros(0, np.int64))
            if len(own) and not 0 <= own.min() <= own.max() < len(ids):
                raise KgLnnError(f"edge_label_index points at a {store!r} node that does not exist")
            ends.append(ids[own])
        return ends[0], ends[1]

    def truths(self, data: HeteroData) -> Tensor | None:
        """[edge of the graph], or None if no edge has a `truth`. A fact that stands twice is as true as the truer."""
        stores = [
            (self._rows[key], name, edges) for key, name, edges in edge_stores(data) if key in self._rows
        ]
        if not any("truth" in edges for _, _, edges in stores):
            return None
        rows = torch.cat([own for own, _, _ in stores])
        given = (
            truths_of(edges, name).double().repeat(len(own) // max(1, edges.edge_index.shape[1]))
            for own, name, edges in stores
        )
        truths = torch.cat(list(given))
        return truths.new_ones(len(self.engine.graph.edges)).scatter_reduce(
            0, rows, truths, "amax", include_self=False
        )


def _shape_of(data: HeteroData) -> object:
    return [key for key, _, _ in edge_stores(data)], {
        store: len(own) for store, own in node_names(data).items()
    }
