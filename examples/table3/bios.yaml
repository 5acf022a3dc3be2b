# The Bios half of Table 3 in Han et al. (2022), "fairlib: A Unified Framework for Assessing and Improving
# Classification Fairness".
#
#     fair sweep examples/table3/bios.yaml --out bios-study
data: bios
backbone:
  name: bert
  model: google-bert/bert-base-uncased
  pooling: mean
head:
  layers: 2
  width: 300
  activation: tanh
train:
  epochs: 100
  patience: 5
  batch_size: 1024
  learning_rate: 0.003
metrics:
  performance: accuracy
  fairness: tpr_gap
sweep:
  try: [bteo, adv, dadv, adadv, fairbatch, fairscl, eocla, inlp]
  trials: 13
  seeds: 5
  grid:
    bteo.strength: [1]
    bteo.mode: [resample]
    inlp.strength: [300] # Every round up to this one is a candidate.
