// One term of a dot product. The last argument says what it is built from.
#pragma once

namespace leeboard {

struct AnyMultiplier {};
struct LutMultiplier {};
struct DspMultiplier {};
struct Xnor {};

template <class Result, class A, class B>
inline Result product(A a, B b, AnyMultiplier) {
#pragma HLS inline
    return a * b;
}

template <class Result, class A, class B>
inline Result product(A a, B b, LutMultiplier) {
#pragma HLS inline
    const auto term = a * b;
#pragma HLS bind_op variable=term op=mul impl=fabric
    return term;
}

template <class Result, class A, class B>
inline Result product(A a, B b, DspMultiplier) {
#pragma HLS inline
    const auto term = a * b;
#pragma HLS bind_op variable=term op=mul impl=dsp
    return term;
}

// 1 where input and weight agree, so that the sum counts matches.
template <class Result, class A, class B>
inline Result product(A a, B b, Xnor) {
#pragma HLS inline
    return (a > 0) == (b > 0);
}

}  // namespace leeboard
