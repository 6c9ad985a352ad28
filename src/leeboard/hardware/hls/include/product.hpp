// One term of a dot product. The last argument says what it is built from.
#pragma once

#include <ap_int.h>

namespace leeboard {

struct AnyMultiplier {};
struct LutMultiplier {};
struct DspMultiplier {};
struct Xnor {};

template <class A, class B>
inline auto product(A a, B b, AnyMultiplier) {
#pragma HLS inline
    return a * b;
}

template <class A, class B>
inline auto product(A a, B b, LutMultiplier) {
#pragma HLS inline
    const auto term = a * b;
#pragma HLS bind_op variable=term op=mul impl=fabric
    return term;
}

template <class A, class B>
inline auto product(A a, B b, DspMultiplier) {
#pragma HLS inline
    const auto term = a * b;
#pragma HLS bind_op variable=term op=mul impl=dsp
    return term;
}

// 1 where input and weight agree, so that the sum counts matches.
template <class A, class B>
inline ap_uint<1> product(A a, B b, Xnor) {
#pragma HLS inline
    return (a > 0) == (b > 0);
}

}  // namespace leeboard
