# /// script
# requires-python = "==3.12.*"
# dependencies = ["tensorflow-cpu==2.17.0", "tf-keras==2.17.0"]
#
# [tool.uv]
# exclude-newer = "2024-07-20T23:59:59Z"
#
# [tool.repro]
# title = "On Python 3.12, tf-keras cannot initialize weights after set_random_seed"
# source = "https://github.com/keras-team/tf-keras/issues/803"
# # Other libraries fail with the same words, so a frame of this one has to come shortly before them.
# signature = '''tf_keras\Wsrc\W[\s\S]{0,600}?TypeError: 'float' object cannot be interpreted as an integer'''
# applies = { tensorflow = ">=2.15", tf-keras = "*" }
# affected = { python = ">=3.12", tf-keras = "<2.19" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.initializer-seed]
# summary = "Call tf.random.set_seed instead, and give each initializer a seed of its own."
# args = ["--initializer-seed"]
#
# [tool.repro.uses]
# any = ["tf_keras.utils.set_random_seed", { name = "keras.utils.set_random_seed", possibly = true }]
# check = "Whether tf.keras is tf-keras here, as it is with TF_USE_LEGACY_KERAS=1."
#
# [tool.repro.examples]
# start = 'import tensorflow as tf, tf_keras'
# meet = ['tf_keras.utils.set_random_seed(7)']
# may_meet = ['tf.keras.utils.set_random_seed(7)']
# do_not_meet = ['tf.random.set_seed(7)']
# ///
"""Seeds tf-keras twice, and expects the same initial weights both times."""

import sys

import numpy as np
import tensorflow as tf
import tf_keras


def initial_weights():
    if "--initializer-seed" in sys.argv:
        tf.random.set_seed(7)
        return tf_keras.initializers.GlorotUniform(seed=7)((2, 2))
    tf_keras.utils.set_random_seed(7)
    return tf_keras.initializers.GlorotUniform()((2, 2))


np.testing.assert_array_equal(initial_weights(), initial_weights())
