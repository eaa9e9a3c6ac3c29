// Fusion's rules, in a user's words.
#pragma once

#include "compiler/driver/explain/explanation.hpp"
#include "compiler/fusion/fusion.hpp"

namespace ingot {

Explanation::Reason reason_for(JoinObstacle obstacle);
Explanation::Reason reason_for(InlineObstacle obstacle);
Explanation::Reason reason_for(ChainObstacle obstacle);

}  // namespace ingot
