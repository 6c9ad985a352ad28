// Vitis's AXI-Stream transfer, without its optional signals, for simulation alone.
#pragma once

#include "ap_int.h"

template <int WIDTH, int USER, int ID, int DEST>
struct ap_axiu {
    static_assert(USER == 0 && ID == 0 && DEST == 0, "user, id and dest are not simulated");
    ap_uint<WIDTH> data;
    ap_uint<WIDTH / 8> keep, strb;
    ap_uint<1> last;
};
