// (sum >>> SHIFT) + carry + BIAS, with no register. The carry is that of `leeboard_requantiser`.
module leeboard_round #(
    parameter integer    SUM_BITS = 8,
    parameter integer    SHIFT    = 1,
    parameter integer    CARRIES  = 0,
    parameter integer    BITS     = 8,  // more than SUM_BITS - SHIFT
    parameter [BITS-1:0] BIAS     = 0
) (
    input  wire [SUM_BITS-1:0] sum,
    output wire [    BITS-1:0] level
);
  localparam [7:0] CARRY_TABLE = CARRIES[7:0];

  wire negative = sum[SUM_BITS-1];
  wire carry = CARRY_TABLE[{&sum[SHIFT-1:0], negative, sum[SHIFT]}];

  assign level = {{BITS - SUM_BITS + SHIFT{negative}}, sum[SUM_BITS-1:SHIFT]} + BIAS
               + {{BITS - 1{1'b0}}, CARRIES != 0 && carry};
endmodule
