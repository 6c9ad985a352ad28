// The part of Vitis's arbitrary-precision integers that the kernels use, for simulation alone.
//
// Up to 64 bits, a number converts to `long long` and takes part in any expression. A wider one is
// a bag of bits, with `range` and conversion to other widths; or, if signed, a number of 128 bits.
#pragma once

#include <stdint.h>

#include <type_traits>

#include "fault.h"

#ifndef AP_INT_MAX_W
#define AP_INT_MAX_W 1024
#endif

namespace sim {

template <int W>
using Limb = std::conditional_t<
    W <= 8, uint8_t,
    std::conditional_t<W <= 16, uint16_t, std::conditional_t<W <= 32, uint32_t, uint64_t>>>;

inline uint64_t low_bits(int count) { return ~uint64_t(0) >> (64 - count); }
inline int at_most_64(int count) { return count < 64 ? count : 64; }

template <int W, bool SIGNED>
class Integer;

template <class Number>
struct Range {
    Number &number;
    int low, length;

    template <int W, bool SIGNED>
    void operator=(const Integer<W, SIGNED> &value) {
        for (int done = 0; done < length; done += 64)
            number.deposit(low + done, at_most_64(length - done), value.limb(done / 64));
    }
    void operator=(long long value) { *this = Number(value); }
    void operator=(const Range &other) { *this = Number(other); }
};

// Bits above W hold anything, and are dropped when the number is read. That leaves `+=` a plain
// machine addition, which the compiler can keep in a vector register.
template <int W, bool SIGNED>
class Integer {
    static_assert(W >= 1 && W <= AP_INT_MAX_W, "raise AP_INT_MAX_W");
    static_assert(W <= 64 || !SIGNED, "signed numbers are simulated up to 64 bits");
    static constexpr int LIMBS = (W + 63) / 64;
    static constexpr int SPARE = 8 * sizeof(Limb<W>) * LIMBS - W;
    Limb<W> limbs[LIMBS];

    static unsigned next(unsigned index) { return LIMBS > 1 ? index + 1 : 0; }

    static int length_of(int high, int low) {
#ifdef LEEBOARD_SANITIZE
        if (low < 0 || high < low || high >= W)
            fault("bit range", "it reaches outside its number", __FILE__, __LINE__);
#endif
        return high - low + 1;
    }

public:
    Integer() : limbs() {}

    Integer(long long value) {
        limbs[0] = value;
        for (int i = 1; i < LIMBS; i++) limbs[i] = value >> 63;
    }

    template <int OTHER_W, bool OTHER_SIGNED>
    Integer(const Integer<OTHER_W, OTHER_SIGNED> &other) {
        for (int i = 0; i < LIMBS; i++) limbs[i] = other.limb(i);
    }

    template <class Number>
    Integer(const Range<Number> &range) : limbs() {
        for (int i = 0; i < LIMBS && 64 * i < range.length; i++)
            limbs[i] = range.number.extract(range.low + 64 * i, at_most_64(range.length - 64 * i));
    }

    operator long long() const {
        static_assert(W <= 64, "arithmetic is simulated up to 64 bits");
        return limb(0);
    }

    Integer &operator+=(long long value) {
        static_assert(W <= 64, "arithmetic is simulated up to 64 bits");
        limbs[0] += Limb<W>(value);
        return *this;
    }

    Range<Integer> range(int high, int low) { return {*this, low, length_of(high, low)}; }
    Range<const Integer> range(int high, int low) const {
        return {*this, low, length_of(high, low)};
    }

    // The rest is not Vitis's, and is for this header's own use.

    // 64 bits of the value, which is extended to any width.
    uint64_t limb(int index) const {
        if (SIGNED) {
            const int64_t value = std::make_signed_t<Limb<W>>(uint64_t(limbs[0]) << SPARE) >> SPARE;
            return index ? value >> 63 : value;
        }
        if (index >= LIMBS) return 0;
        return index < LIMBS - 1 ? limbs[index] : limbs[index] & (Limb<W>(-1) >> SPARE);
    }

    uint64_t extract(unsigned low, unsigned length) const {
        const unsigned index = LIMBS > 1 ? low / 64 : 0, shift = low % 64;
        uint64_t bits = uint64_t(limbs[index]) >> shift;
        if (LIMBS > 1 && shift + length > 64) bits |= uint64_t(limbs[next(index)]) << (64 - shift);
        return bits & low_bits(length);
    }

    void deposit(unsigned low, unsigned length, uint64_t bits) {
        const unsigned index = LIMBS > 1 ? low / 64 : 0, shift = low % 64;
        const uint64_t mask = low_bits(length);
        bits &= mask;
        limbs[index] = (limbs[index] & ~(mask << shift)) | bits << shift;
        if (LIMBS > 1 && shift + length > 64) {
            auto &above = limbs[next(index)];
            above = (above & ~(mask >> (64 - shift))) | bits >> (64 - shift);
        }
    }
};

template <int W>
class Wide {
    static_assert(W <= 128, "signed numbers are simulated up to 128 bits");
    __int128 value;

public:
    Wide(__int128 number = 0) : value(__int128((unsigned __int128)number << (128 - W)) >> (128 - W)) {}
    template <int OTHER_W, bool OTHER_SIGNED>
    Wide(const Integer<OTHER_W, OTHER_SIGNED> &other) : value((long long)other) {}
    template <int OTHER_W>
    Wide(const Wide<OTHER_W> &other) : Wide(__int128(other)) {}
    operator __int128() const { return value; }
};

}  // namespace sim

template <int W>
using ap_int = std::conditional_t<(W > 64), sim::Wide<W>, sim::Integer<W, true>>;
template <int W>
using ap_uint = sim::Integer<W, false>;
