// a * b + c in two's complement, CYCLES cycles after a and b. Sums wrap around at SUM_BITS, which
// is more than C_BITS. In 3 cycles there are registers before and after the multipliers, and in 4
// the partial products are first summed in two halves. c is then due a cycle after a and b.
//
// The factors are cut into digits that fit a DSP, which takes 25 by 18 bits, or 18 by 18 if
// LEEBOARD_DSP_18X18 is defined.
module leeboard_wide_product #(
    parameter integer A_BITS   = 20,
    parameter integer B_BITS   = 26,
    parameter integer C_BITS   = 2,
    parameter integer SUM_BITS = 47,
    parameter integer CYCLES   = 3  // 1, 3 or 4
) (
    input  wire                clk,
    input  wire [  A_BITS-1:0] a,
    input  wire [  B_BITS-1:0] b,
    input  wire [  C_BITS-1:0] c,
    output reg  [SUM_BITS-1:0] sum
);
  localparam integer SHORT = 17;
`ifdef LEEBOARD_DSP_18X18
  localparam integer LONG = 17;
`else
  localparam integer LONG = 24;
`endif

  function integer digits(input integer bits, input integer each);
    digits = (bits - 2) / each + 1;
  endfunction

  localparam [0:0] A_IS_SHORT =
      digits(A_BITS, SHORT) * digits(B_BITS, LONG) < digits(A_BITS, LONG) * digits(B_BITS, SHORT);
  localparam integer A_DIGIT = A_IS_SHORT ? SHORT : LONG;
  localparam integer B_DIGIT = A_IS_SHORT ? LONG : SHORT;
  localparam integer A_DIGITS = digits(A_BITS, A_DIGIT);
  localparam integer B_DIGITS = digits(B_BITS, B_DIGIT);
  localparam integer PARTS = A_DIGITS * B_DIGITS;
  localparam integer LOWER = CYCLES == 4 ? (PARTS + 1) / 2 : PARTS;
  localparam integer STAGE_CYCLES = CYCLES > 1 ? 1 : 0;

  wire [A_BITS-1:0] left;
  wire [B_BITS-1:0] right;
  wire [C_BITS-1:0] addend;
  wire [SUM_BITS-1:0] lower, upper;

  leeboard_delay #(.WIDTH(A_BITS + B_BITS + C_BITS), .CYCLES(STAGE_CYCLES)) delay_inputs (
      .clk(clk), .rst(1'b0), .data({a, b, c}), .delayed({left, right, addend}));

  genvar d;
  generate
    for (d = 0; d < PARTS; d = d + 1) begin : part
      localparam integer A_LOW = d / B_DIGITS * A_DIGIT;
      localparam integer B_LOW = d % B_DIGITS * B_DIGIT;
      // Only the top digits have a sign.
      localparam [0:0] A_TOP = d / B_DIGITS == A_DIGITS - 1;
      localparam [0:0] B_TOP = d % B_DIGITS == B_DIGITS - 1;
      localparam integer A_WIDTH = A_TOP ? A_BITS - A_LOW : A_DIGIT + 1;
      localparam integer B_WIDTH = B_TOP ? B_BITS - B_LOW : B_DIGIT + 1;

      wire signed [A_WIDTH-1:0] a_digit = {A_TOP && left[A_BITS-1], left[A_LOW+:A_WIDTH-1]};
      wire signed [B_WIDTH-1:0] b_digit = {B_TOP && right[B_BITS-1], right[B_LOW+:B_WIDTH-1]};
      wire signed [A_WIDTH+B_WIDTH-1:0] found = a_digit * b_digit;
      wire [A_WIDTH+B_WIDTH-1:0] product;
      wire [SUM_BITS-1:0] extended, total;

      leeboard_delay #(.WIDTH(A_WIDTH + B_WIDTH), .CYCLES(STAGE_CYCLES)) delay_product (
          .clk(clk), .rst(1'b0), .data(found), .delayed(product));
      leeboard_resize #(.IN_BITS(A_WIDTH + B_WIDTH), .SIGNED(A_TOP || B_TOP), .OUT_BITS(SUM_BITS))
          resize (.codes(product), .values(extended));
      if (d == 0) begin : first
        assign total = extended + {{SUM_BITS - C_BITS{addend[C_BITS-1]}}, addend};
      end else begin : later
        assign total = (d == LOWER ? 0 : part[d-1].total) + (extended << A_LOW + B_LOW);
      end
    end
  endgenerate

  leeboard_delay #(.WIDTH(2 * SUM_BITS), .CYCLES(CYCLES / 4)) delay_halves (
      .clk(clk), .rst(1'b0), .delayed({lower, upper}),
      .data({part[LOWER-1].total, LOWER < PARTS ? part[PARTS-1].total : {SUM_BITS{1'b0}}}));

  always @(posedge clk) sum <= lower + upper;
endmodule
