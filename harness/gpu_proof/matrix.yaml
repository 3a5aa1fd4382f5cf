# The project that `repro prove-gpu` runs. Each case trains with one framework, and exits 0 if that worked on the card.
stacks: {}
runners:
  gpu: {gpus: 1}
