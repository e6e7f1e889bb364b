#pragma once

#include "problem/readers.hpp"

// The readers in the table of rule.cpp, which fixes their order.
namespace sgdcast {

constexpr Range continuous_rate{0, 1e12};

// In rule_direction.cpp.
void read_kind(const Section& section, Setup& setup);
void read_filter_kind(const Section& section, Setup& setup);
void read_regularization(const Section& section, Setup& setup);
void read_forgetting(const Section& section, Setup& setup);
void read_betas(const Section& section, Setup& setup);
void read_epsilon(const Section& section, Setup& setup);
void read_momentum(const Section& section, Setup& setup);
void read_momentum_form(const Section& section, Setup& setup);
void read_nesterov(const Section& section, Setup& setup);
void read_ramp(const Section& section, Setup& setup);
void read_cap(const Section& section, Setup& setup);
void read_hessian(const Section& section, Setup& setup);
void read_friction(const Section& section, Setup& setup);
void read_clip_norm(const Section& section, Setup& setup);
void read_weight_decay(const Section& section, Setup& setup);
void read_precondition(const Section& section, Setup& setup);

// In rule_rate.cpp.
void read_rate(const Section& section, Setup& setup);
void read_output_rate(const Section& section, Setup& setup);
void read_anneal(const Section& section, Setup& setup);
void read_averaging(const Section& section, Setup& setup);

// In rule_samples.cpp.
void read_batch_size(const Section& section, Setup& setup);
void read_order(const Section& section, Setup& setup);

}  // namespace sgdcast
