#pragma once

#include "sgdcast/result.hpp"

// Each question's answer in words. See QuestionKind::answer.
namespace sgdcast {

std::string curve_answer(const Result& result, const Group& leader);
std::string stability_answer(const Result& result, const Group& best);
std::string equilibrium_answer(const Result& result, const Group& best);
std::string passage_answer(const Result& result, const Group& best);
std::string schedule_answer(const Result& result, const Group& best);

}  // namespace sgdcast
