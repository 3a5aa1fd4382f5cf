# /// script
# requires-python = "==3.11.*"
# dependencies = ["torch==2.8.0", "numpy"]
#
# [tool.uv]
# exclude-newer = "2026-01-01T00:00:00Z"
#
# [tool.repro]
# title = "PyTorch trains somewhere else than on the GPU"
# signature = 'AssertionError: trained on'
# applies = { torch = "*" }
# affected = { torch = "<0" }
# timeout = 300
# memory = "1G"
# ///
"""Trains one convolution, which needs cuDNN."""

import torch

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
images = torch.randn(64, 1, 8, 8, device=device)
wanted = torch.nn.functional.conv2d(images, torch.ones(1, 1, 3, 3, device=device))
model = torch.nn.Conv2d(1, 1, 3).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
losses = []
for _ in range(40):
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(model(images), wanted)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
assert losses[-1] < losses[0] / 2, f"the model did not learn: {losses}"
assert model.weight.is_cuda, f"trained on {model.weight.device}"
