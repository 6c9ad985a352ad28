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

template <class C>
inline void load_operands(Value<typename C::Right> (&operands)[C::PE], unsigned,
                          Stream<typename C::Right, C::PE> &in) {
#pragma HLS inline
    const auto beat = in.read();
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        operands[pe] = get_lane<typename C::Right>(beat, pe);
    }
}

template <class C, unsigned SIZE>
inline void load_operands(Value<typename C::Right> (&operands)[C::PE], unsigned fold,
                          const Word (&constants)[SIZE]) {
#pragma HLS inline
    const Row<typename C::Right, C::PE> row(constants, fold);
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        operands[pe] = row[pe];
    }
}

// Constants repeat every FOLDS beats.
template <class C, class Source>
void combine(Stream<typename C::Left, C::PE> &left, Source &right,
             Stream<typename C::Output, C::PE> &out) {
    using Output = typename C::Output;
    for (unsigned repeat = 0; repeat < C::BEATS / C::FOLDS; repeat++) {
        for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
            const auto beat = left.read();
            Value<typename C::Right> operands[C::PE];
#pragma HLS array_partition variable=operands type=complete
            load_operands<C>(operands, fold, right);

            Beat<Output, C::PE> results = 0;
            for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                const auto value = get_lane<typename C::Left>(beat, pe);
                set_lane<Output>(results, pe,
                                 C::Function::template apply<Value<Output>>(value, operands[pe]));
            }
            out.write(results);
        }
    }
}

template <class C, class Left, class Right, class Out>
void elementwise(Left &left, Right &right, hls::stream<Out> &out) {
#pragma HLS inline
    combine<C>(left, right, out);
}

template <class C, class Left, class Out, unsigned SIZE>
void elementwise(Left &left, hls::stream<Out> &out, const Word (&constants)[SIZE]) {
#pragma HLS inline
    combine<C>(left, constants, out);
}

}  // namespace leeboard
