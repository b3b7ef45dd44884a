import torch
from torch_geometric.data import Data

from surrograph_gam import GAMGCN

NO_EDGES = torch.empty(2, 0, dtype=torch.long)


def random_graph(size=12):
    """Directed, with a duplicate edge and a loop, and a last node that has no edge."""
    generator = torch.Generator().manual_seed(size)
    edges = torch.randint(size - 1, (2, 2 * size), generator=generator)
    edges = edges[:, edges[0] != edges[1]]
    edges = torch.cat([edges, edges[:, :1], torch.tensor([[1], [1]])], 1)
    return Data(x=torch.randn(size, 3, generator=generator).double(), edge_index=edges)


def random_model(**options):
    """Three features, two outputs, and weights large enough for every path to matter."""
    torch.manual_seed(0)
    model = GAMGCN(3, 2, hidden=(6, 4), **options).double().eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    return model
