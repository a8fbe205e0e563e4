"""Each fast layer against the stock one that it replaces."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors
from torch import nn
from torch.testing import assert_close
from torch_geometric.nn import EdgeConv

from benchmarks.classification_encoder import StockNetwork, as_sparse, random_batch
from bids_app.classification.chebyshev_encoder import ChebyshevNetwork
from bids_app.classification.network_targets import focal_loss
from bids_app.classification.population_networks import (
    EdgeConvolution,
    edges_from,
    nearest,
)
from bids_app.classification.training import (
    contrastive_loss,
    even_batches,
    train,
    with_batch_that_fits,
)
from bids_app.errors import InputError


@pytest.mark.parametrize(("parcels", "isolated"), [(90, False), (13, True)])
def test_dense_encoder_equals_chebconv_and_topkpooling_in_outputs_and_gradients(
    parcels, isolated
):
    torch.manual_seed(0)
    nodes, adjacency = (part.double() for part in random_batch(6, parcels))
    if isolated:
        adjacency[:, 2], adjacency[:, :, 2] = 0, 0
    dense = ChebyshevNetwork(parcels).double()
    for convolution in dense.convolutions:
        nn.init.normal_(convolution.bias)
    stock = StockNetwork(dense)
    outputs = dense(nodes, adjacency), stock(*as_sparse(nodes, adjacency))
    assert_close(*outputs)
    for network, output in zip((dense, stock), outputs, strict=True):
        contrastive_loss(network.project(output)).backward()
    for own, theirs in zip(dense.convolutions, stock.convolutions, strict=True):
        assert own.weight.grad.abs().max() > 1e-3
        assert_close(
            own.weight.grad,
            torch.stack([linear.weight.grad.T for linear in theirs.lins]),
        )
        assert_close(own.bias.grad, theirs.bias.grad)
    for own, theirs in zip(dense.poolings, stock.poolings, strict=True):
        assert_close(own.weight.grad, theirs.select.weight.grad[0])


def test_edge_convolution_equals_edgeconv():
    torch.manual_seed(0)
    nodes, own, linear = torch.randn(30, 5), EdgeConvolution(5, 7), nn.Linear(10, 7)
    stock = EdgeConv(nn.Sequential(linear, nn.ReLU()), aggr="mean")
    linear.load_state_dict(
        {
            "weight": torch.cat([own.own.weight, own.difference.weight], dim=1),
            "bias": own.own.bias,
        }
    )
    edges = edges_from(nearest(nodes, 25, 20))
    assert_close(own(nodes, edges), stock(nodes, edges))


@pytest.mark.parametrize("references", [5, 1100])
def test_neighbours_are_the_nearest_training_people(references):
    nodes = torch.randn(
        references + 40,
        4,
        dtype=torch.float64,
        generator=torch.Generator().manual_seed(0),
    )
    search = NearestNeighbors(n_neighbors=min(20, references - 1)).fit(
        nodes[:references].numpy()
    )
    expected = [
        *search.kneighbors()[1].tolist(),
        *search.kneighbors(nodes[references:].numpy())[1].tolist(),
    ]
    assert nearest(nodes, references, 20).tolist() == expected


def test_losses_follow_the_papers_formulas():
    views = torch.randn(8, 5, generator=torch.Generator().manual_seed(0))
    pull = [
        [(torch.cosine_similarity(a, b, dim=0) / 0.1).exp() for b in views]
        for a in views
    ]
    terms = [
        -(pull[m][(m + 4) % 8] / sum(pull[m][:m] + pull[m][m + 1 :])).log()
        for m in range(8)
    ]
    assert_close(contrastive_loss(views), sum(terms) / 8)
    chance = torch.tensor(0.8)
    assert_close(
        focal_loss(torch.tensor([[0.2, 0.8]]).log(), torch.eye(2)[1:]),
        -(0.2**2) * chance.log(),
    )


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 500), st.integers(4, 100))
def test_no_batch_is_a_lone_row(rows, batch):
    sizes = [len(each) for each in even_batches(torch.arange(rows), batch)]
    assert sum(sizes) == rows
    assert 2 <= min(sizes) <= max(sizes) <= batch


def test_training_keeps_the_epoch_with_the_lowest_validation_loss():
    network, seen = nn.Linear(1, 1), []

    def validation_loss():
        seen.append(network.bias.clone())
        return torch.tensor([3.0, 1.0, 2.0, torch.nan][len(seen) - 1])

    train(
        network,
        lambda epoch: iter([network.bias.sum()]),
        validation_loss,
        epochs=4,
        rate=0.1,
    )
    assert network.bias == seen[1] != seen[3]


def test_batches_shrink_until_they_fit():
    def work(batch, room):
        if batch > room:
            raise torch.OutOfMemoryError
        return batch

    assert with_batch_that_fits(lambda batch: work(batch, 30), 100) == 25
    with pytest.raises(InputError, match="on the CPU"):
        with_batch_that_fits(lambda batch: work(batch, 1), 100)
