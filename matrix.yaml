# Every case also runs on `reported`, the stack in its own header. See docs/matrix.md.
stacks:
  ray0.8:
    python: 3.7
    as_of: 2020-08-15
    packages:
      tensorflow: [1.14.0, 1.15.0, 2.0.0, 2.1.0]
      ray: 0.8.7
  tf2.8:
    python: 3.9
    as_of: 2023-09-01
    packages: {tensorflow: 2.8.4, ray: 2.6.3}
  tf2.9:
    python: 3.9
    as_of: 2023-10-15
    packages: {tensorflow: 2.9.3, ray: 2.7.1}
  # Each Horovod stack compiles Horovod once.
  horovod0.27:
    python: 3.10
    as_of: 2023-03-01
    packages:
      tensorflow: [2.10.1, 2.11.0]
      horovod: 0.27.0
  horovod0.28:
    python: 3.10
    as_of: 2023-07-01
    packages: {tensorflow: 2.11.0, horovod: 0.28.1}
  keras2:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, ray: 2.30.0}
  # Both ends of each of the faults that early Keras 3 has under MultiWorkerMirroredStrategy.
  early:
    python: 3.11
    as_of: 2024-09-03
    packages:
      tensorflow: 2.16.1
      keras: [3.0.0, 3.2.1, 3.3.0, 3.4.1, 3.5.0]
  tf2.17:
    python: 3.10
    as_of: 2024-10-10
    packages: {tensorflow: 2.17.0, keras: 3.6.0, ray: 2.37.0}
  tf2.19:
    python: 3.12
    as_of: 2025-06-01
    packages:
      tensorflow: 2.19.*
      keras: {range: ">=3.9,<3.11", each: minor}
      ray: 2.46.0
  # No TensorFlow starts beside NumPy 2.6. Lift both bounds once numpy26_import is clean on `newest-numpy`.
  latest:
    python: 3.12
    packages: {tensorflow: latest, keras: latest, ray: latest, numpy: "<2.6"}
  # An early warning: it is reported apart, and fails no run.
  nightly:
    python: 3.12
    packages: {tensorflow: nightly, keras: nightly, numpy: "<2.6"}
  newest-numpy:
    python: 3.12
    packages: {tensorflow: latest, numpy: latest}
    cases: numpy26_import
  jinja:
    python: 3.9
    as_of: 2022-04-01
    packages:
      jinja2: [2.11.3, 3.0.0]
      markupsafe: [2.0.1, 2.1.0]
    exclude:
      - {jinja2: ">=3", markupsafe: "<2.1"}

  # The releases on either side of an edge of `affected`, where the stacks above do not have them.
  keras-2024:
    python: 3.11
    as_of: 2024-09-03
    packages: {tensorflow: 2.16.1, keras: [3.3.3, 3.4.0]}
    cases: [dict_*, reloaded_input_list, sequential_reload]
  keras-2025:
    python: 3.12
    as_of: 2025-08-01
    packages: {tensorflow: 2.19.0, keras: [3.7.0, 3.8.0, 3.11.0]}
    cases: [dict_inputs_swapped, loss_dict_order, mirrored_*, reloaded_input_list]
  keras-2026:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, keras: [3.14.1, 3.15.0, 3.15.1, 3.16.0]}
    cases: [batch_loss_accumulates, dict_extra_key, h5_mse_loss, training_argument_overridden]
  # Keras without TensorFlow.
  keras-jax:
    python: 3.11
    as_of: 2024-09-03
    packages: {keras: [3.4.0, 3.5.0], jax: latest, numpy: 1.26.4}
    cases: [batch_loss_accumulates, checkpoint_*, dict_*, h5_*, loss_dict_order, reloaded_input_list, sequential_reload]
  copy-mode-jax:
    python: 3.12
    as_of: 2026-12-20
    packages: {keras: [3.15.1, 3.16.0], jax: 0.4.38, numpy: 1.26.4}
    cases: variable_copy_mode
  copy-mode:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, keras: [3.15.1, 3.16.0], numpy: [1.26.4, 2.0.0]}
    cases: variable_copy_mode
  h5:
    python: 3.11
    as_of: 2024-09-03
    packages: {tensorflow: 2.16.1, keras: [3.0.1, 3.0.2]}
    cases: h5_mse_loss
  tflite:
    python: 3.11
    as_of: 2024-09-03
    packages: {tensorflow: [2.16.2, 2.17.0]}
    cases: tflite_conversion_abort
  seeded:
    python: [3.11, 3.12]
    as_of: 2025-04-01
    packages: {tensorflow: latest, tf-keras: [2.18.0, 2.19.0]}
    cases: seeded_initializer_float
  export:
    python: 3.12
    as_of: 2026-06-01
    packages: {tensorflow: 2.19.0, keras: 3.10.0, wrapt: [1.14.1, 1.15.0, 1.16.0, 2.1.2, 2.2.0]}
    cases: export_dict_wrapper
  export-fix:
    python: 3.12
    as_of: 2026-04-10
    packages: {tensorflow: [2.20.0, 2.21.0], wrapt: 2.1.2}
    cases: export_dict_wrapper
  spmd:
    python: 3.12
    as_of: 2025-05-22
    packages: {keras: [3.9.2, 3.10.0], jax: [0.6.0, 0.6.1]}
    cases: jax_spmd_mode
  numpy2:
    python: 3.10
    as_of: 2024-11-01
    packages: {tensorflow: [2.14.0, 2.18.0], numpy: [1.26.4, 2.0.0]}
    cases: numpy2_import
  numpy26:
    python: 3.12
    as_of: 2026-12-28
    packages: {tensorflow: [2.20.0, 2.22.1], numpy: [2.5.5, 2.6.0]}
    cases: numpy26_import
  protobuf4:
    python: 3.9
    as_of: 2023-04-01
    packages: {tensorflow: [2.9.0, 2.12.0], protobuf: [3.20.3, 4.22.1]}
    cases: protobuf4_descriptors
  sentinel:
    python: 3.10
    as_of: 2025-09-20
    packages: {ray: 2.49.2, click: [8.2.1, 8.3.0]}
    cases: cli_click_sentinel
  sentinel-fix:
    python: [3.10, 3.11]
    as_of: 2025-12-21
    packages: {ray: [2.51.1, 2.53.0], click: 8.3.1}
    cases: cli_click_sentinel
  train-v2:
    python: 3.12
    as_of: 2025-10-30
    packages: {ray: [2.50.1, 2.51.0]}
    cases: train_stop_refused
  limit:
    python: 3.12
    as_of: 2026-03-01
    packages: {ray: [2.51.2, 2.52.0, 2.53.0, 2.54.0]}
    cases: limit_before_map_batches
  pandas3:
    python: 3.12
    as_of: 2026-05-01
    packages: {ray: [2.54.1, 2.55.0], pandas: [2.3.3, 3.0.0]}
    cases: data_pandas3
  tensors:
    python: 3.11
    as_of: 2025-02-01
    packages: {ray: [2.40.0, 2.41.0], numpy: [1.26.4, 2.0.0]}
    cases: data_numpy2_tensors
  pandas-results:
    python: 3.12
    as_of: 2026-12-20
    packages: {pandas: [2.3.3, 3.0.0, latest]}
    cases: [pandas3_chained_assignment, pandas3_epoch_seconds, pandas3_text_not_object]
  activity:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, keras: [3.13.2, 3.14.0]}
    cases: activity_penalty_scale
  leak:
    python: 3.10
    as_of: 2023-10-01
    packages: {tensorflow: [2.13.0, 2.14.0]}
    cases: fit_loop_leak
  sgd:
    python: 3.10
    as_of: 2023-03-01
    packages: {tensorflow: [2.10.1, 2.11.0]}
    cases: embedding_sgd_slow

  # Conflicts between two packages. Each case applies only where its own package is installed.
  addons:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, tensorflow-addons: 0.23.0}
    cases: addons_keras3_import
  hub-keras2:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, tensorflow-hub: 0.16.1}
    cases: hub_keras_layer
  hub-2026:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, tensorflow-hub: latest, setuptools: 81.0.0}
    cases: hub_keras_layer
  onnx-keras2:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, tf2onnx: 1.16.1}
    cases: onnx_sequential
  pandas-numpy2:
    python: 3.11
    as_of: 2024-07-01
    packages: {pandas: [2.1.1, 2.2.2], numpy: [1.26.4, 2.0.0]}
    exclude:
      - {pandas: ">=2.2", numpy: "<2"}
    cases: pandas_numpy2_import
  probability-keras2:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, tensorflow-probability: 0.23.0}
    cases: probability_layers
  probability-2026:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, tensorflow-probability: latest}
    cases: probability_layers
  quantize-keras2:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, tensorflow-model-optimization: 0.7.5}
    cases: quantize_keras3
  quantize:
    python: 3.11
    as_of: 2024-07-01
    packages: {tensorflow: 2.16.1, tf-keras: latest, tensorflow-model-optimization: 0.8.0}
    cases: quantize_keras3
  quantize-2026:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, tf-keras: latest, tensorflow-model-optimization: latest}
    cases: quantize_keras3
  scikeras:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, scikeras: latest, scikit-learn: [1.5.2, 1.6.0, 1.7.0, 1.8.0]}
    cases: scikeras_tags
  scikeras-keras2:
    python: 3.10
    as_of: 2025-02-01
    packages: {tensorflow: 2.15.1, scikeras: 0.12.0, scikit-learn: 1.6.1}
    cases: scikeras_tags
  tensorboard:
    python: 3.12
    as_of: 2026-09-03
    packages: {tensorboard: [2.20.0, 2.21.0], setuptools: [81.0.0, 82.0.0]}
    exclude:
      - {tensorboard: ">=2.21", setuptools: "<82"}
    cases: tensorboard_pkg_resources
  transformers-keras2:
    python: 3.10
    as_of: 2024-07-01
    packages: {tensorflow: 2.15.1, tf-keras: latest, transformers: [4.37.2, 4.38.0]}
    cases: transformers_optimizer
  transformers-2026:
    python: 3.12
    as_of: 2026-12-20
    packages: {tensorflow: 2.19.0, tf-keras: latest, transformers: 4.*}
    cases: transformers_optimizer
  safe-mode:
    python: 3.12
    as_of: 2025-09-01
    packages: {tensorflow: 2.19.0, keras: [3.11.2, 3.11.3]}
    cases: h5_lambda_refused
  tree-pickle:
    python: 3.10
    as_of: 2025-10-01
    packages: {scikit-learn: [1.0.2, 1.2.2, 1.3.0, 1.7.2], numpy: 1.26.4}
    cases: sklearn_tree_pickle
  index-pickle:
    python: 3.11
    as_of: 2026-05-01
    packages: {pandas: [1.5.3, 2.0.0, 3.0.0], numpy: 1.26.4}
    cases: pandas_index_pickle
  serve:
    python: 3.12
    as_of: 2026-09-01
    packages: {"ray[serve]": [2.46.0, 2.56.0, 2.56.1], protobuf: [6.33.6, 7.34.0]}
    exclude:
      - {ray: "!=2.56.0", protobuf: "<7"}
    cases: serve_protobuf7

runners:
  cpu: {labels: [ubuntu-latest]}
  gpu: {gpus: 1, labels: [self-hosted, gpu]}
