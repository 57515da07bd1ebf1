// Each operation of haarflow/batched.hpp as a program of steps, once for all scalar types and back ends.
#pragma once

#include "host/linalg/builder.hpp"

namespace haarflow::linalg {

void solve(Builder& p);
void inv(Builder& p);
void determinant(Builder& p, DeterminantForm form);
void solve_triangular(Builder& p, TriangularForm form);
void cho_solve(Builder& p);

void qr(Builder& p, QrMode mode);
void svd(Builder& p, SvdMode mode);
void svdvals(Builder& p);
void pinv(Builder& p);
void lstsq(Builder& p);
void polar(Builder& p, PolarSide side);

void eigh(Builder& p, bool has_vectors);
void hermitian_function(Builder& p, MatrixFunction function, double power, bool with_eigh);

void cholesky(Builder& p);
void logdet(Builder& p);
void schur_complement(Builder& p);
void whiten(Builder& p);
void non_standardness(Builder& p);

void clamp_singular_values(Builder& p, double floor);
void entropy_prox(Builder& p, double gamma);

}  // namespace haarflow::linalg
