import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from vtf.layout import build_token_layout, build_value_layout
from vtf.objective import Objective
from vtf.training import MaskTrainer

torch = pytest.importorskip("torch")
nn = torch.nn


class TokenGRU(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.gru, self.head = nn.Embedding(12, 4), nn.GRU(4, 5), nn.Linear(5, 1)

    def forward(self, tokens):
        return self.head(self.gru(self.words(tokens).transpose(0, 1))[0][-1])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_gradient(layout, y, mask, loss):
    loss.backward()
    objective = Objective(layout.network, layout.masking, y, max_bytes=2**16)
    rows = torch.arange(len(y))[None]
    weights = torch.full(rows.shape, 1 / len(y), dtype=torch.double)
    excess, gradient, _ = objective.compute_gradient(mask.detach()[None], rows, weights)
    assert objective.base_loss + excess[0] == pytest.approx(loss.item())
    np.testing.assert_allclose(gradient[0], mask.grad, atol=1e-10)


def test_a_pixel_mask_shared_by_channels(rng):
    cnn = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(16, 3)).double()
    X, y = rng.normal(size=(50, 2, 4, 4)), rng.integers(3, size=50)
    mask = torch.rand(16, dtype=torch.double, requires_grad=True)
    loss = nn.functional.cross_entropy(cnn(torch.tensor(X) * mask.view(4, 4)), torch.tensor(y))
    layout = build_value_layout(cnn, X, np.arange(16).reshape(4, 4), 0)
    assert_gradient(layout, y, mask, loss)


def test_a_vocabulary_mask_scales_embedding_rows(rng):
    module = TokenGRU().double()
    X, y = rng.integers(12, size=(50, 6)), rng.normal(size=50)
    mask = torch.rand(12, dtype=torch.double, requires_grad=True)
    scaled = {"words.weight": module.words.weight * mask[:, None]}
    outputs = torch.func.functional_call(module, scaled, torch.tensor(X))
    loss = nn.functional.mse_loss(outputs[:, 0], torch.tensor(y))
    assert_gradient(build_token_layout(module, X, "words"), y, mask, loss)


def test_finds_the_words_that_carry_the_signal(rng, explain):
    class Bag(nn.Module):
        def __init__(self):
            super().__init__()
            weights = torch.tensor([2.0, -3, 0.01, 0, 0, 0.01, 5])
            self.words = nn.Embedding.from_pretrained(weights[:, None])

        def forward(self, tokens):
            return self.words(tokens).sum(dim=1)

    X = rng.integers(6, size=(300, 5))
    y = 2 * (X == 0).sum(axis=1) - 3 * (X == 1).sum(axis=1) + 0.1 * rng.normal(size=300)
    result = explain(Bag(), X, y, embedding="words", feature_names=list("abcdefg"), n_masks=8)
    assert set(result.table_.index[:2]) == set(result.names_[result.selected_]) == {"a", "b"}
    assert result.table_.loc["g", "rvtw"] == 0, "a word that never occurs"


def test_module_is_not_mutated(rng, explain):
    module = nn.Sequential(
        nn.ReLU(inplace=True), nn.Flatten(), nn.BatchNorm1d(9), nn.Dropout(), nn.Linear(9, 1)
    )
    X = rng.random((100, 3, 3))
    y = module.eval()(torch.tensor(X).float()).detach().numpy()
    module.train()[1].eval()
    state, generator = copy.deepcopy(module.state_dict()), torch.get_rng_state()

    result = explain(module, X, y, n_masks=4)

    assert result.base_loss_ < 1e-12
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert [layer.training for layer in module] == [True, False, True, True, True]
    assert all(p.grad is None and p.requires_grad for p in module.parameters())
    assert torch.equal(torch.get_rng_state(), generator)
    np.testing.assert_array_equal(result.transform(X), X.reshape(100, 9)[:, result.selected_])


def build_linear_module(model, dtype):
    module = nn.Linear(len(model.coef_), 1, dtype=dtype)
    state = {"weight": model.coef_[None], "bias": model.intercept_[None]}
    module.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    return module


def test_module_and_numpy_model_give_the_same_table(planted, explain):
    model = LinearRegression().fit(*planted)
    tensors = map(torch.tensor, planted)
    result = explain(build_linear_module(model, torch.double), *tensors, n_masks=8)
    pd.testing.assert_frame_equal(result.table_, explain(model, *planted, n_masks=8).table_)


def test_half_precision_module(planted, explain):
    module = build_linear_module(LinearRegression().fit(*planted), torch.bfloat16)
    assert explain(module, *planted, n_masks=4).get_support(indices=True).tolist() == [0, 1, 2]


def test_training_reads_back_no_batch_and_keeps_the_dtype(rng):
    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("cpu", "numpy", "__array__", "tolist", "item"):
                host_shapes.append(args[0].shape)
            if function.__name__ in ("mul", "add", "sub") and args[0].is_floating_point():
                dtypes.add(args[0].dtype)
            return function(*args, **(kwargs or {}))

    module, X, host_shapes, dtypes = TokenGRU(), rng.integers(12, size=(50, 6)), [], set()
    layout = build_token_layout(module, X, "words")
    objective = Objective(layout.network, layout.masking, rng.normal(size=50))
    with Recorder():
        MaskTrainer(objective, 1e-9, 0.5, 0.03, 16, max_steps=5, signed=False).train(3, rng)
    assert max(shape.numel() for shape in host_shapes[:-3]) == 3, "one loss a mask"
    assert host_shapes[-1] == (3, 12), "the final masks"
    assert dtypes == {torch.float32}


@pytest.mark.parametrize("embedding", [None, "words"])
def test_fit_creates_every_tensor_on_the_modules_device(embedding, rng, explain, monkeypatch):
    class ImplicitTransferGuard(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            # Both work on a CPU, but fail or copy on any other device.
            assert function.__name__ != "__array__"
            operands = [*args, *(item for arg in args if isinstance(arg, tuple) for item in arg)]
            has_array = any(isinstance(operand, np.ndarray) for operand in operands)
            assert function is torch.asarray or not has_array
            return function(*args, **(kwargs or {}))

    monkeypatch.setattr("vtf.objective._SAMPLE_BYTES", 0)
    monkeypatch.setattr("vtf.objective._MIN_SAMPLE_SIZE", 8)
    X = rng.integers(12, size=(120, 6)) if embedding else np.float32(rng.normal(size=(120, 6)))
    module = TokenGRU() if embedding else nn.Linear(6, 1)
    y = module(torch.tensor(X)).detach().numpy()
    groups = None if embedding else [0, 1, 2, 3, 4, 4]
    # A tensor created on the default device would have no data, and could not mix with the others.
    with torch.device("meta"), ImplicitTransferGuard():
        result = explain(module, X, y, embedding=embedding, groups=groups, n_masks=4, tolerance=0.3)
    assert result.scores_["removal_loss_se"].any(), "the sampled estimates ran too"


def test_recurrent_dropout_is_disabled_but_cudnn_is_not(rng):
    module, X = TokenGRU(), rng.integers(12, size=(20, 6))
    module.gru, states = nn.GRU(4, 5, num_layers=2, dropout=0.5), []
    module.gru.register_forward_pre_hook(
        lambda layer, _: states.append((layer.training, torch.backends.cudnn.enabled))
    )
    layout = build_token_layout(module, X, "words")
    inputs = layout.masking.apply(torch.ones(1, 12), torch.arange(20)[None])
    outputs = layout.network.linearise(inputs)[0]
    assert states == [(True, True)], "cuDNN has a backward pass only in training mode"
    assert module.gru.dropout == 0.5
    torch.testing.assert_close(outputs, module.eval()(torch.tensor(X)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_gives_the_table_of_the_cpu(rng, explain):
    module, X = TokenGRU().double(), torch.tensor(rng.integers(12, size=(200, 6)))
    y, options = module(X).detach(), {"embedding": "words", "n_masks": 8, "subsample": False}
    expected = explain(module, X, y, **options).table_
    table = explain(module.cuda(), X.cuda(), y.cuda(), **options).table_
    pd.testing.assert_frame_equal(table, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("embedding", "max_token", "message"),
    [(None, 11, "embedding='words'"), ("head", 11, "no embedding"), ("words", 12, "0 to 11")],
)
def test_bad_token_input(embedding, max_token, message, explain):
    with pytest.raises(ValueError, match=message):
        explain(TokenGRU(), np.full((9, 3), max_token), np.arange(9.0), embedding=embedding)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_keras_on_the_torch_back_end(planted, rng, explain, monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    keras = pytest.importorskip("keras")
    layers = keras.layers
    weights = np.r_[3, -2, 1.5, np.zeros(5)][:, None]

    dense = keras.Sequential([keras.Input((8,)), layers.Dropout(0.5), layers.Dense(1, "sigmoid")])
    dense.set_weights([weights, np.zeros(1)])
    result = explain(dense, planted[0], planted[1] > 0, n_masks=4)
    assert result.loss_ == "log_loss"
    assert result.get_support(indices=True).tolist() == [0, 1, 2]

    words = layers.Embedding(8, 1, name="words")
    bag = keras.Sequential([keras.Input((4,)), words, layers.GlobalAveragePooling1D()])
    bag.set_weights([weights])
    tokens = rng.integers(8, size=(200, 4))
    result = explain(bag, tokens, weights[tokens].mean(axis=1), embedding="words", n_masks=4)
    assert np.flatnonzero(result.selected_).tolist() == [0, 1, 2]
