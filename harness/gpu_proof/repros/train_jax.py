# /// script
# requires-python = "==3.11.*"
# dependencies = ["jax==0.6.2"]
#
# [tool.uv]
# exclude-newer = "2026-01-01T00:00:00Z"
#
# [tool.repro]
# title = "JAX trains somewhere else than on the GPU"
# signature = 'AssertionError: trained on'
# applies = { jax = ">=0.4" }
# affected = { jax = "<0" }
# timeout = 300
# memory = "1G"
# ///
"""Trains one convolution by compiled steps of gradient descent, which needs cuDNN and ptxas."""

import jax
import jax.numpy as jnp

images = jax.random.normal(jax.random.PRNGKey(0), (64, 1, 8, 8))
wanted = jax.lax.conv(images, jnp.ones((1, 1, 3, 3)), (1, 1), "VALID")


def loss_of(kernel):
    return jnp.mean((jax.lax.conv(images, kernel, (1, 1), "VALID") - wanted) ** 2)


step = jax.jit(lambda kernel: kernel - 0.1 * jax.grad(loss_of)(kernel))
kernel = jnp.zeros((1, 1, 3, 3))
first_loss = loss_of(kernel)
for _ in range(40):
    kernel = step(kernel)
assert loss_of(kernel) < first_loss / 2, f"the model did not learn: {first_loss}, then {loss_of(kernel)}"

(device,) = kernel.devices()
assert device.platform == "gpu", f"trained on {device}"
