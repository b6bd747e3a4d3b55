import jax
import jax.numpy as jnp

import gradfuzz


@gradfuzz.op("...", elementwise=True)
@jax.custom_vjp
def wave(x):
    return jnp.sin(x)


wave.defvjp(lambda x: (jnp.sin(x), x), lambda x, grad: (grad * jnp.cos(x),))


@gradfuzz.op("...", elementwise=True)
@jax.custom_vjp
def frozen_wave(x):
    return jnp.sin(x)


frozen_wave.defvjp(
    lambda x: (jnp.sin(x), jax.lax.stop_gradient(jnp.cos(x))), lambda slope, grad: (grad * slope,)
)
