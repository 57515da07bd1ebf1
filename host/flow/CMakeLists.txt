# The model and its training step: all that the emulated card's tests need.
haarflow_component(network SOURCES architecture.cpp network.cpp optimizer.cpp LIBRARIES fmt::fmt)
