// a * b + c in two's complement, three cycles after a and b, and two after c. Sums wrap around at
// SUM_BITS, which is more than C_BITS.
//
// One factor is cut into digits that fit a DSP, so that no cycle both multiplies and adds.
module leeboard_wide_product #(
    parameter integer A_BITS   = 20,
    parameter integer B_BITS   = 26,
    parameter integer C_BITS   = 2,
    parameter integer SUM_BITS = 47
) (
    input  wire                clk,
    input  wire [  A_BITS-1:0] a,
    input  wire [  B_BITS-1:0] b,
    input  wire [  C_BITS-1:0] c,
    output reg  [SUM_BITS-1:0] sum
);
  localparam integer DIGIT = 17;
  localparam integer LONG_DIGIT = 24;

  function integer digits(input integer bits, input integer each);
    digits = (bits - 2) / each + 1;
  endfunction

  localparam [0:0] CUT_A = digits(A_BITS, DIGIT) * digits(B_BITS, LONG_DIGIT)
                         < digits(B_BITS, DIGIT) * digits(A_BITS, LONG_DIGIT);
  localparam integer CUT_BITS = CUT_A ? A_BITS : B_BITS;
  localparam integer WHOLE_BITS = CUT_A ? B_BITS : A_BITS;
  localparam integer DIGITS = digits(CUT_BITS, DIGIT);

  reg [CUT_BITS-1:0] cut;
  reg signed [WHOLE_BITS-1:0] whole;
  reg [C_BITS-1:0] addend;

  genvar d;
  generate
    if (CUT_A) begin : cut_a
      always @(posedge clk) {cut, whole} <= {a, b};
    end else begin : cut_b
      always @(posedge clk) {cut, whole} <= {b, a};
    end

    for (d = 0; d < DIGITS; d = d + 1) begin : part
      localparam integer BITS = d == DIGITS - 1 ? CUT_BITS - d * DIGIT : DIGIT + 1;
      wire signed [BITS-1:0] digit;
      reg signed [WHOLE_BITS+BITS-1:0] product;
      wire [SUM_BITS-1:0] extended, total;

      // Only the top digit has a sign.
      assign digit = {d == DIGITS - 1 && cut[CUT_BITS-1], cut[d*DIGIT+:BITS-1]};
      always @(posedge clk) product <= whole * digit;

      leeboard_resize #(.IN_BITS(WHOLE_BITS + BITS), .SIGNED(1'b1), .OUT_BITS(SUM_BITS)) resize (
          .codes(product), .values(extended));
      if (d == 0) begin : first
        assign total = extended + {{SUM_BITS - C_BITS{addend[C_BITS-1]}}, addend};
      end else begin : later
        assign total = part[d-1].total + (extended << d * DIGIT);
      end
    end
  endgenerate

  always @(posedge clk) begin
    addend <= c;
    sum    <= part[DIGITS-1].total;
  end
endmodule
