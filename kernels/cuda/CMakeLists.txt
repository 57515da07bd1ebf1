haarflow_component(cuda SOURCES absent.cpp)
