haarflow_component(study
  SOURCES gathered.cpp linear.cpp linear_block.cpp network_folder.cpp plan.cpp second_moments.cpp study.cpp
          study_merge.cpp study_monitor.cpp study_ranks.cpp workload.cpp
  LIBRARIES fmt::fmt OpenSSL::Crypto)
