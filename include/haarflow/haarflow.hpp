// All of haarflow.
#pragma once

#include "haarflow/analyze.hpp"
#include "haarflow/bench.hpp"
#include "haarflow/bounds.hpp"
#include "haarflow/dataset.hpp"
#include "haarflow/device.hpp"
#include "haarflow/error.hpp"
#include "haarflow/flow.hpp"
#include "haarflow/group.hpp"
#include "haarflow/haar.hpp"
#include "haarflow/inputs.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"
#include "haarflow/report.hpp"
#include "haarflow/rotations.hpp"
#include "haarflow/scan.hpp"
#include "haarflow/sweep.hpp"
