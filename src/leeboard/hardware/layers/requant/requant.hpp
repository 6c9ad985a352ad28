// A requantiser that stands alone, for PE channels a cycle.
#pragma once

#include "activation.hpp"

namespace leeboard {

template <class C, class In, class Out, class... Constants>
void requant(In &in, Out &out, const Constants &...constants) {
#pragma HLS inline
    activate_stream<C>(in, out, constants...);
}

}  // namespace leeboard
