// Looks up PE elements a cycle in one table, by their codes.
#pragma once

#include "rom.hpp"

namespace leeboard {

template <class C, unsigned SIZE>
void table(Stream<typename C::Address, C::PE> &in, Stream<typename C::Output, C::PE> &out,
           const Word (&entries)[SIZE]) {
    using Output = typename C::Output;
    for (unsigned beat = 0; beat < C::BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
        const auto codes = in.read();
        Beat<Output, C::PE> results = 0;
        for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
            const Row<Output, 1> entry(entries, get_lane<typename C::Address>(codes, pe));
            set_lane<Output>(results, pe, entry[0]);
        }
        out.write(results);
    }
}

}  // namespace leeboard
