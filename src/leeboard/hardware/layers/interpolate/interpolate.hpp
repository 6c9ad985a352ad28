// Linear interpolation between lines of FOLDS beats. Output line n lies at (n * STEP - LEAD) /
// DENOMINATOR of the input, or at its nearer end, and is sent times the DENOMINATOR.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C, class Bits>
void interpolate(hls::stream<Bits> &in, Stream<typename C::Output, C::LANES> &out,
                 Bits (&older)[C::FOLDS], Bits (&newer)[C::FOLDS]) {
    using Input = typename C::Input;
    using Sum = Value<typename C::Output>;

    for (unsigned run = 0; run < C::RUNS; run++) {
        // How far the output lies before the newest line, in parts of the DENOMINATOR.
        int behind = C::LEAD;
        unsigned newest = 0;
        bool is_new = true;
        for (unsigned line = 0; line < C::OUT_LINES; line++) {
            for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                const Bits late = is_new ? in.read() : newer[fold];
                const Bits early = newest == 0 ? late : is_new ? newer[fold] : older[fold];
                older[fold] = early;
                newer[fold] = late;

                const Sum share = behind > 0 ? behind : 0, whole = C::DENOMINATOR;
                Beat<typename C::Output, C::LANES> sent = 0;
                for (unsigned lane = 0; lane < C::LANES; lane++) {
#pragma HLS unroll
                    const Sum from = get_lane<Input>(late, lane), to = get_lane<Input>(early, lane);
                    set_lane<typename C::Output>(sent, lane, from * whole + Sum(to - from) * share);
                }
                out.write(sent);

                if (fold == C::FOLDS - 1) {
                    behind -= int(C::STEP);
                    is_new = behind < 0 && newest < C::IN_LINES - 1;
                    behind += is_new ? int(C::DENOMINATOR) : 0;
                    newest += is_new;
                }
            }
        }
    }
}

}  // namespace leeboard
