"""Each changed call shows its later behaviour in a real release. The earlier one is not tried."""

import pytest

from cudaenv.catalog import changed_calls
from tests.support import material

pytestmark = pytest.mark.real

START = """
def fails(call):
    try:
        call()
    except Exception:
        return True
"""
TORCH = "import torch, torchvision, torch.nn.functional as F; x = torch.rand(1, 1, 4, 4)"
OPTIMIZERS = "from tensorflow.keras.optimizers import Adam"
# By release and function. Each is true of the later releases.
SIGNS = {
    "1.3 grid_sample|affine_grid": "(lambda g: F.grid_sample(x, g).equal("
    "F.grid_sample(x, g, align_corners=False)))(torch.rand(1, 2, 2, 2))",
    "1.5 view": "fails(lambda: x.permute(3, 2, 1, 0).clone().view(-1))",
    "1.7 view": "fails(lambda: x[0, 0].t().eq(x[0, 0, :1].expand(4, 4))[:2].view(-1))",
    "2.0 stft": "fails(lambda: torch.stft(torch.rand(64), 16))",
    "2.0 zero_grad": "(m := torch.nn.Linear(4, 1), m(x).sum().backward(), m.zero_grad()) "
    "and m.bias.grad is None",
    r"2.0 \w+LR": "not issubclass((s := torch.optim.lr_scheduler).StepLR, s._LRScheduler)",
    "2.1 masked_fill_?": "fails(lambda: x.masked_fill(x.byte(), 0))",
    "0.17 Resize|RandomResizedCrop": "torchvision.transforms.Resize(2).antialias is True",
    "6.0 load": "fails(lambda: __import__('yaml').load('1'))",
}
KERAS = {r"\blr=": "fails(lambda: Adam(lr=1))", r"\bdecay=": "fails(lambda: Adam(decay=1).decay)"}
ROWS = [row for row in changed_calls.all_calls() if row.function]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.package} {row.release} {row.having}")
def test_the_later_behaviour(machine, row):
    is_keras = row.package == "tensorflow"
    prefix = material.framework("keras" if is_keras else "stack")
    sign = KERAS[row.having] if is_keras else SIGNS[f"{row.release} {row.function}"]
    code = f"{START}\n{OPTIMIZERS if is_keras else TORCH}\nassert {sign}"
    machine.call([material.tool("unshare"), "-rn", prefix / "bin/python", "-c", code])
