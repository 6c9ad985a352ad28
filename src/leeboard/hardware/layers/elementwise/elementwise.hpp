// Adds, subtracts or multiplies PE elements a cycle, by a second stream or by constants.
#pragma once

#include "rom.hpp"

namespace leeboard {

struct Add {
    template <class Result, class A, class B>
    static Result apply(A a, B b) { return a + b; }
};

struct Sub {
    template <class Result, class A, class B>
    static Result apply(A a, B b) { return a - b; }
};

struct Mul {
    template <class Result, class A, class B>
    static Result apply(A a, B b) { return a * b; }
};

template <class C, class Operand>
inline Beat<typename C::Output, C::PE> combine(const Beat<typename C::Left, C::PE> &left,
                                               const Operand (&right)[C::PE]) {
#pragma HLS inline
    using Output = typename C::Output;
    Beat<Output, C::PE> results = 0;
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        const auto value = get_lane<typename C::Left>(left, pe);
        set_lane<Output>(results, pe, C::Function::template apply<Value<Output>>(value, right[pe]));
    }
    return results;
}

// Each beat on the right serves HOLD results, and each run of WORDS is gone through REPEATS times.
template <class C>
void elementwise(Stream<typename C::Left, C::PE> &left,
                 Stream<typename C::Right, C::RIGHT_LANES> &right,
                 Stream<typename C::Output, C::PE> &out) {
    Beat<typename C::Right, C::RIGHT_LANES> run[C::WORDS], beat = 0;
    for (unsigned block = 0; block < C::BEATS / (C::REPEATS * C::WORDS * C::HOLD); block++) {
        for (unsigned repeat = 0; repeat < C::REPEATS; repeat++) {
            for (unsigned word = 0; word < C::WORDS; word++) {
                for (unsigned held = 0; held < C::HOLD; held++) {
#pragma HLS pipeline II=1 style=flp
                    if (held == 0) beat = repeat == 0 ? right.read() : run[word];
                    if (held == 0 && repeat == 0) run[word] = beat;

                    Value<typename C::Right> operands[C::PE];
#pragma HLS array_partition variable=operands type=complete
                    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                        operands[pe] = get_lane<typename C::Right>(beat, pe % C::RIGHT_LANES);
                    }
                    out.write(combine<C>(left.read(), operands));
                }
            }
        }
    }
}

// Constants repeat every FOLDS beats.
template <class C, unsigned SIZE>
void elementwise(Stream<typename C::Left, C::PE> &left, Stream<typename C::Output, C::PE> &out,
                 const Word (&constants)[SIZE]) {
    for (unsigned repeat = 0; repeat < C::BEATS / C::FOLDS; repeat++) {
        for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
            const Row<typename C::Right, C::PE> row(constants, fold);
            Value<typename C::Right> operands[C::PE];
#pragma HLS array_partition variable=operands type=complete
            for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                operands[pe] = row[pe];
            }
            out.write(combine<C>(left.read(), operands));
        }
    }
}

}  // namespace leeboard
