// a * b / 2**SHIFT to the nearest, halves upwards, CYCLES cycles later. b is unsigned.
module leeboard_rounded_product #(
    parameter integer A_BITS   = 8,
    parameter [0:0]   A_SIGNED = 1'b0,
    parameter integer B_BITS   = 8,
    parameter integer SHIFT    = 4,
    parameter integer OUT_BITS = 8,
    parameter integer CYCLES   = 3
) (
    input  wire                clk,
    input  wire [  A_BITS-1:0] a,
    input  wire [  B_BITS-1:0] b,
    output wire [OUT_BITS-1:0] rounded
);
  localparam integer SIGNED_BITS = A_SIGNED ? A_BITS : A_BITS + 1;
  localparam integer SUM_BITS = SHIFT + OUT_BITS + 1;
  localparam [SHIFT:0] HALF = {{SHIFT{1'b0}}, 1'b1} << SHIFT - 1;

  wire [A_BITS:0] extended = {A_SIGNED && a[A_BITS-1], a};
  wire [SUM_BITS-1:0] exact;
  wire unused = &{extended, exact};

  leeboard_wide_product #(
      .A_BITS(SIGNED_BITS), .B_BITS(B_BITS + 1), .C_BITS(SHIFT + 1), .SUM_BITS(SUM_BITS),
      .CYCLES(CYCLES)
  ) multiply (.clk(clk), .a(extended[SIGNED_BITS-1:0]), .b({1'b0, b}), .c(HALF), .sum(exact));

  assign rounded = exact[SHIFT+:OUT_BITS];
endmodule
