data:
  source: <in memory>
  dev: null
  test: null
  label: hired
  protected:
  - sex
  inputs: []
  ignore:
  - risk
  cut: {}
  unit: null
  score: null
  positive: null
  split_seed: 0
backbone:
  name: table
  min_count: 5
  max_categories: 256
  scale_vectors: null
head:
  model: mlp
  layers: 2
  width: 6
  activation: tanh
  dropout: 0.0
methods:
- gate
- gate-soft
- inlp
- leace
- dfr
- thresholds
gate:
  strength: 1.0
gate-soft:
  strength: 1.0
  steps: 10
inlp:
  strength: 1.0
  by_class: true
  probe_c: 0.0001
leace:
  strength: 1.0
  by_class: true
dfr:
  strength: 1.0
  penalty: null
thresholds:
  strength: 1.0
  group: inferred
train:
  epochs: 3
  patience: 10
  batch_size: 32
  accumulate: 1
  learning_rate: 0.03
  weight_decay: 0.0
  folds: null
  infer_groups: false
  precision: fp32
  device: cpu
  threads: 1
metrics:
  performance: accuracy
  fairness: tpr_gap
  min_cell: 30.0
  gap_form: range
  extra: []
select:
  rule: dto
  min_performance: null
  min_fairness: null
  guard: 0.5
  pin:
    gate-soft: mix 0 0.1
    inlp: round 1
    leace: erased
    dfr: refitted
    thresholds: offsets
threshold: null
seed: 0
