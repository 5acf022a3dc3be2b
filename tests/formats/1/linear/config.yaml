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
  model: linear
  penalty: null
methods:
- bteo
bteo:
  strength: 1.0
  mode: auto
train:
  epochs: 100
  patience: 10
  batch_size: 32
  accumulate: 1
  learning_rate: 0.00053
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
  pin: {}
threshold: tpr=0.8
seed: 0
