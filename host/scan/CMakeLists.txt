haarflow_component(scan SOURCES scan.cpp scan_files.cpp scan_plan.cpp LIBRARIES fmt::fmt)
