// The library's options, by the names that Python's arguments share with them.
#pragma once

#include "haarflow/batched.hpp"
#include "haarflow/haarflow.hpp"
#include "host/python/convert.hpp"

namespace haarflow::python {

/// Takes options from a dict, where one that is missing keeps its default; or puts them into it.
struct Fields {
  nb::dict dict;
  bool reads = true;

  template <class T, class... Rest>
  void operator()(const char* name, T& value, Rest&... rest) const {
    if (!reads) {
      dict[name] = to_python(value);
    } else if (dict.contains(name)) {
      from_python(dict[name], name, value);
    }
    if constexpr (sizeof...(rest) > 0) (*this)(rest...);
  }
};

inline void visit(const Fields& fields, DeviceOptions& o) { fields("backend", o.backend, "threads", o.threads); }

inline void visit(const Fields& fields, OutputOptions& o) {
  fields("out", o.out, "force", o.force, "no_figures", o.no_figures);
}

inline void visit(const Fields& fields, FamilyOptions& o) {
  fields("family", o.family, "dim", o.dim, "vary", o.vary, "vmax", o.vmax, "epsilon", o.epsilon, "seed", o.seed);
}

inline void visit(const Fields& fields, FileOptions& o) {
  fields("standardize", o.standardize, "noise", o.noise, "delimiter", o.delimiter, "decimal", o.decimal, "header",
         o.header, "no_header", o.no_header, "columns", o.columns, "drop", o.drop);
}

inline void visit(const Fields& fields, SweepOptions& o) {
  fields("layers", o.layers, "rotations", o.rotations, "active", o.active, "group", o.group, "stop", o.stop,
         "independent", o.independent, "seed", o.seed, "keep_trajectories", o.keep_trajectories, "keep_covariances",
         o.keep_covariances, "chunk", o.chunk, "no_bounds", o.no_bounds);
}

inline void visit(const Fields& fields, JobOptions& o) {
  fields("shard", o.shard, "resume", o.resume, "checkpoint_seconds", o.checkpoint_seconds);
}

inline void visit(const Fields& fields, HaarOptions& o) {
  fields("dim", o.dim, "count", o.count, "layers", o.layers, "group", o.group, "seed", o.seed);
}

inline void visit(const Fields& fields, BoundsOptions& o) { fields("active", o.active); }

inline void visit(const Fields& fields, ScanOptions& o) {
  fields("shape", o.shape, "dim", o.dim, "scales", o.scales, "rotations", o.rotations, "active", o.active, "seed",
         o.seed);
}

inline void visit(const Fields& fields, AnalyzeOptions& o) {
  fields("target", o.target, "rotations", o.rotations, "layers", o.layers, "active", o.active, "group", o.group,
         "no_actnorm", o.no_actnorm, "seed", o.seed);
}

inline void visit(const Fields& fields, BenchOptions& o) { fields("dim", o.dim, "seconds", o.seconds, "seed", o.seed); }

inline void visit(const Fields& fields, BatchOptions& o) { fields("tolerance", o.tolerance, "active", o.active); }

inline void visit(const Fields& fields, BlackBoxOptions& o) {
  fields("method", o.method, "iterations", o.iterations, "samples", o.samples, "step", o.step, "degrees_of_freedom",
         o.degrees_of_freedom, "rho", o.rho, "tolerance", o.tolerance, "seed", o.seed);
}

inline void visit(const Fields& fields, DatasetOptions& o) { fields("split", o.split, "transpose", o.transpose); }

inline void visit(const Fields& fields, TrainOptions& o) {
  fields("depth", o.depth, "coupling", o.coupling, "hidden", o.hidden, "epochs", o.epochs, "steps", o.steps, "batch",
         o.batch, "lr", o.lr, "schedule", o.schedule, "noise", o.noise, "validation", o.validation, "whiten", o.whiten,
         "limit", o.limit, "seed", o.seed, "bins", o.bins, "components", o.components, "degree", o.degree, "bound",
         o.bound);
}

inline void visit(const Fields& fields, CheckpointOptions& o) {
  fields("resume", o.resume, "checkpoint_seconds", o.checkpoint_seconds);
}

inline void visit(const Fields& fields, EvaluateOptions& o) {
  fields("noise", o.noise, "limit", o.limit, "keep_latents", o.keep_latents, "seed", o.seed);
}

inline void visit(const Fields& fields, EvaluationFiles& o) {
  fields("latents", o.latents, "log_density", o.log_density, "out", o.out, "force", o.force);
}

inline void visit(const Fields& fields, SampleOptions& o) {
  fields("count", o.count, "temperature", o.temperature, "seed", o.seed);
}

inline void visit(const Fields& fields, StudyOptions& o) {
  fields("coupling", o.coupling, "depths", o.depths, "runs", o.runs);
}

inline void visit(const Fields& fields, LinearOptions& o) {
  fields("steps", o.steps, "batch", o.batch, "lr", o.lr, "schedule", o.schedule, "seed", o.seed);
}

inline void visit(const Fields& fields, RegressionOptions& o) {
  fields("model", o.model, "positive", o.positive, "noise_variance", o.noise_variance);
}

inline void visit(const Fields& fields, ViOptions& o) {
  fields("method", o.method, "rho", o.rho, "iterations", o.iterations, "tolerance", o.tolerance);
}

template <class Options>
Options read_options(const nb::dict& given) {
  Options options;
  visit({.dict = given}, options);
  return options;
}

}  // namespace haarflow::python
