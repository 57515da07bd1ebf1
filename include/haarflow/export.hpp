#pragma once

/// Marks what libhaarflow exports; every other symbol is hidden.
#define HAARFLOW_API __attribute__((visibility("default")))
