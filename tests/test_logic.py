import itertools
import sys

import numpy as np
import pytest
import scipy.optimize
import torch
from hypothesis import given
from hypothesis import strategies as st

from kg_lnn import KgLnnError
from kg_lnn._base.feasible_region import closed_form, double_description
from kg_lnn.logic import And, Not, Or, Pred

SLACK = 1e-9


@pytest.fixture
def cdd():
    pytest.importorskip("cdd", reason="needs pycddlib: install the extra cdd")


@st.composite
def shapes(draw):
    inputs = draw(st.integers(1, 5))
    least = inputs / (inputs + 1)
    return inputs, least + (1 - least) * draw(st.integers(1, 20)) / 20


def scrambled(module, data):
    for parameter in module.parameters():
        values = data.draw(st.lists(st.floats(-30, 30), min_size=len(parameter), max_size=len(parameter)))
        parameter.data = torch.tensor(values)
    return module


def assert_classical(module, alpha):
    beta, weights = module.beta.item(), module.weights.detach().numpy()
    assert (weights >= -SLACK).all()
    assert (beta - alpha * weights <= 1 - alpha + SLACK).all()
    assert beta - (1 - alpha) * weights.sum() >= alpha - SLACK


@given(st.sampled_from([And, Or]), shapes(), st.data())
def test_any_raw_parameters_meet_the_constraints(kind, shape, data):
    assert_classical(scrambled(kind(shape[0], alpha=shape[1]), data), shape[1])


@given(shapes(), st.data())
def test_and_and_or_obey_their_truth_tables_at_alpha(shape, data):
    inputs, alpha = shape
    true = data.draw(st.lists(st.booleans(), min_size=inputs, max_size=inputs))
    certainty = torch.tensor([data.draw(st.floats(alpha, 1)) for _ in true], dtype=torch.float64)
    truths = torch.where(torch.tensor(true), certainty, Not()(certainty))
    for kind, expected in ((And, all(true)), (Or, any(true))):
        value = scrambled(kind(inputs, alpha=alpha), data)(truths).item()
        assert (value if expected else 1 - value) >= alpha - 1e-7


@given(st.data())
def test_pred_is_its_formula_with_weights_that_are_never_negative(data):
    pred, truths = scrambled(Pred(4), data), torch.tensor([0.1, 0.0, 1.0, 0.6])
    assert (pred.weights >= 0).all()
    assert pred(truths).item() == pytest.approx(
        1 - (pred.beta - pred.weights @ truths).clamp(0, 1).item(), abs=1e-5
    )


@given(shapes())
def test_the_closed_form_and_double_description_give_one_region(cdd, shape):
    ours, theirs = closed_form(*shape), double_description(*shape, [])
    np.testing.assert_allclose(theirs.vertices, ours.vertices, rtol=1e-6)
    for rays, others in ((ours.rays, theirs.rays), (theirs.rays, ours.rays)):
        for ray in rays:
            assert scipy.optimize.nnls(others.T, ray)[1] < 1e-6


@given(st.data())
def test_a_cap_on_weights_holds_too(cdd, data):
    module = scrambled(And(3, max_weight=1.5), data)
    assert_classical(module, 0.95)
    assert module.weights.max() <= 1.5 + SLACK


def test_constraints_that_nothing_meets_are_refused(cdd):
    with pytest.raises(KgLnnError, match=r"weights of 1\.1250 or more"):
        And(3, max_weight=1)


def test_an_infeasible_alpha_names_the_smallest_that_works():
    with pytest.raises(KgLnnError, match=r"0\.76 is the smallest"):
        Or(3, alpha=0.7)
    assert Or(3, alpha=0.76).weights.shape == (3,)


def test_without_pycddlib_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cdd", None)
    assert And(2).weights.shape == (2,)
    with pytest.raises(KgLnnError, match=r"pip install '\.\[cdd\]'"):
        And(2, max_weight=2)


def test_the_modules_train_inside_a_users_network():
    torch.manual_seed(0)
    truths = torch.rand(300, 4).round()
    wanted = truths[:, 0] * truths[:, 2]
    first, second, both = Pred(2, leak=0.3), Pred(2, leak=0.3), And(2, leak=0.3)
    network = torch.nn.ModuleList([first, second, both])

    def forward():
        return both(torch.stack([first(truths[:, :2]), second(truths[:, 2:])], dim=1))

    optimizer = torch.optim.Adam(network.parameters(), lr=0.03)
    for _ in range(150):
        optimizer.zero_grad()
        (forward() - wanted).square().mean().backward()
        optimizer.step()
        assert_classical(both, 0.95)
    network.eval()
    assert torch.equal(forward().round(), wanted)


classical_bounds = st.sampled_from([(0.0, 0.0), (1.0, 1.0), (0.0, 1.0)])


def trained(kind, inputs, seed):
    torch.manual_seed(seed)
    operator = kind(inputs).double()
    for parameter in operator.parameters():
        parameter.data = torch.rand_like(parameter) * 3
    return operator.requires_grad_(False)


@given(
    st.sampled_from([(And, all), (Or, any)]),
    st.lists(classical_bounds, min_size=1, max_size=4),
    classical_bounds,
    st.integers(0, 99),
)
def test_bounds_admit_the_classical_truths_that_brute_force_does(kinds, inputs, output, seed):
    def admitted(bounds):
        return {truth for truth in (0, 1) if bounds[0] - SLACK <= truth <= bounds[1] + SLACK}

    operator, worlds = trained(kinds[0], len(inputs), seed), list(itertools.product(*map(admitted, inputs)))
    bounds = torch.tensor(inputs, dtype=torch.float64)
    assert admitted(operator.upward(bounds)) == set(map(kinds[1], worlds))
    possible = [world for world in worlds if kinds[1](world) in admitted(output)]
    tightened = list(map(admitted, operator.downward(torch.tensor(output, dtype=torch.float64), bounds)))
    if possible:
        assert tightened == list(map(set, zip(*possible, strict=True)))
    else:
        assert not all(tightened)


@given(st.sampled_from([And, Or, Pred]), st.integers(1, 4), st.integers(0, 999))
def test_bounds_never_widen_and_never_lose_the_real_truths(kind, inputs, seed):
    operator = trained(kind, inputs, seed)
    truths = torch.rand(50, inputs, dtype=torch.float64) ** (0.1 if kind is And else 8)

    def around(values):
        return (values[..., None] + torch.rand(*values.shape, 2) ** 4 * torch.tensor([-1, 1])).clamp(0, 1)

    def contains(bounds, values):
        return bool(((bounds[..., 0] <= values + SLACK) & (values <= bounds[..., 1] + SLACK)).all())

    before = around(truths)
    after = operator.downward(around(operator(truths)), before)
    assert contains(operator.upward(before), operator(truths))
    assert contains(after, truths)
    assert contains(before, after[..., 0])
    assert contains(before, after[..., 1])


def test_not_turns_bounds_over():
    assert Not().upward(torch.tensor([0.25, 0.5])).tolist() == [0.5, 0.75]
    assert Not().downward(torch.tensor([0.25, 1.0]), torch.tensor([0.5, 1.0])).tolist() == [0.5, 0.75]
