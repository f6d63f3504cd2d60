"""Trains a relation's rules as a torch module in PyG's usual recipe: alone, and added to a GNN's score.

python examples/link_prediction.py GRAPH.tsv RELATION

The relation's heads become one node type, and all other nodes a second. It prints each model's AUC on held-out edges
against random pairs of those two types.
"""

import copy
import random
import sys

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, SAGEConv
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

import kg_lnn
from kg_lnn.connectors import read
from kg_lnn.nn import RuleNetwork

WIDTH, EPOCHS = 32, 30
EdgeType = tuple[str, str, str]


class Gnn(nn.Module):
    """One round of GraphSAGE on learned embeddings. A pair's logit is the dot product of its ends."""

    def __init__(self, data: HeteroData, edge_type: EdgeType) -> None:
        super().__init__()
        self.ends = edge_type[0], edge_type[2]
        self.embeddings = nn.ParameterDict(
            {kind: 0.1 * torch.randn(data[kind].num_nodes, WIDTH) for kind in data.node_types}
        )
        self.layer = HeteroConv({key: SAGEConv(WIDTH, WIDTH) for key in data.edge_types}, aggr="mean")

    def forward(self, data: HeteroData, pairs: Tensor) -> Tensor:
        nodes = self.layer(dict(self.embeddings), data.edge_index_dict)
        return (nodes[self.ends[0]][pairs[0]] * nodes[self.ends[1]][pairs[1]]).sum(dim=1)


def logits(modules: list[nn.Module], data: HeteroData, edge_type: EdgeType) -> Tensor:
    return torch.stack([module(data, data[edge_type].edge_label_index) for module in modules]).sum(dim=0)


def train(modules: list[nn.Module], data: HeteroData, validation: HeteroData, edge_type: EdgeType) -> None:
    """Keeps the weights of the epoch that does best on the validation edges."""
    # The rules have thousands of weights, which start out fitted.
    optimiser = torch.optim.Adam(
        {"params": one.parameters(), "lr": 1e-3 if isinstance(one, RuleNetwork) else 1e-2} for one in modules
    )
    together, epochs = nn.ModuleList(modules), []
    for _ in range(EPOCHS):
        together.train()
        optimiser.zero_grad()
        scores = logits(modules, data, edge_type)
        nn.functional.binary_cross_entropy_with_logits(scores, data[edge_type].edge_label).backward()
        optimiser.step()
        epochs.append((auc(modules, validation, edge_type), copy.deepcopy(together.state_dict())))
    together.load_state_dict(max(epochs, key=lambda epoch: epoch[0])[1])


@torch.no_grad()
def auc(modules: list[nn.Module], data: HeteroData, edge_type: EdgeType) -> float:
    scores, is_true = logits([one.eval() for one in modules], data, edge_type), data[edge_type].edge_label > 0
    return float(((scores[is_true, None] - scores[~is_true]).sign().mean() + 1) / 2)


def main(path: str, relation: str) -> None:
    random.seed(0)
    torch.manual_seed(0)
    facts = list(read(path))
    heads = {head for head, name, _ in facts if name == relation}
    data = ToUndirected()(read([*facts, *((head, "rdf:type", "source") for head in heads)]).to_hetero_data())
    edge_type = "source", relation, "entity"
    split = RandomLinkSplit(
        disjoint_train_ratio=0.3, edge_types=edge_type, rev_edge_types=("entity", f"rev_{relation}", "source")
    )
    training, validation, test = split(data)

    model = kg_lnn.learn(training, targets=relation)
    rules = RuleNetwork(model, edge_type)
    print(f"rules, as learned  AUC {auc([rules], test, edge_type):.3f}")
    for name, modules in {
        "rules, trained": [rules],
        "GNN": [Gnn(training, edge_type)],
        "GNN + rules": [Gnn(training, edge_type), RuleNetwork(model, edge_type)],
    }.items():
        train(modules, training, validation, edge_type)
        print(f"{name:18} AUC {auc(modules, test, edge_type):.3f}")
    for rule in rules.to_model(training).rules()[:3]:
        print(f"{rule.weight:.2f}  {rule.text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
