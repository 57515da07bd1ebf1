# The model and its training step: all that the emulated card's tests need.
haarflow_component(network
  SOURCES architecture.cpp coupling.cpp network.cpp optimizer.cpp self_check.cpp
  LIBRARIES fmt::fmt)
haarflow_component(flow
  SOURCES checkpoint.cpp evaluate.cpp model.cpp normalization.cpp plan.cpp resident_data.cpp sample.cpp scored_data.cpp
          train_files.cpp trainer.cpp
  LIBRARIES fmt::fmt)
