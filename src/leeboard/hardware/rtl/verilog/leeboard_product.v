// a * b, CYCLES cycles later, in DSPs or in LUTs. In DSPs, more than one cycle means
// `leeboard_wide_product`. It is two's complement unless both factors are unsigned.
module leeboard_product #(
    parameter integer A_BITS    = 4,
    parameter [0:0]   A_SIGNED  = 1'b0,
    parameter [0:0]   A_BIPOLAR = 1'b0,
    parameter integer B_BITS    = 4,
    parameter [0:0]   B_SIGNED  = 1'b0,
    parameter [0:0]   B_BIPOLAR = 1'b0,
    parameter integer CYCLES    = 1,
    parameter [0:0]   IN_DSPS   = 1'b0
) (
    input  wire                     clk,
    input  wire [       A_BITS-1:0] a,
    input  wire [       B_BITS-1:0] b,
    output wire [A_BITS+B_BITS-1:0] product
);
  localparam integer BITS = A_BITS + B_BITS;

  generate
    if (IN_DSPS) begin : in_dsps
      localparam integer LEFT_BITS = A_SIGNED && A_BITS > 1 ? A_BITS : A_BITS + 1;
      localparam integer RIGHT_BITS = B_SIGNED && B_BITS > 1 ? B_BITS : B_BITS + 1;
      wire signed [ LEFT_BITS-1:0] left;
      wire signed [RIGHT_BITS-1:0] right;

      leeboard_resize #(
          .IN_BITS(A_BITS), .SIGNED(A_SIGNED), .BIPOLAR(A_BIPOLAR), .OUT_BITS(LEFT_BITS)
      ) resize_a (.codes(a), .values(left));
      leeboard_resize #(
          .IN_BITS(B_BITS), .SIGNED(B_SIGNED), .BIPOLAR(B_BIPOLAR), .OUT_BITS(RIGHT_BITS)
      ) resize_b (.codes(b), .values(right));

      if (CYCLES > 1) begin : in_digits
        leeboard_wide_product #(
            .A_BITS(LEFT_BITS), .B_BITS(RIGHT_BITS), .SUM_BITS(BITS), .CYCLES(CYCLES)
        ) multiply (.clk(clk), .a(left), .b(right), .c(2'b0), .sum(product));
      end else begin : whole
        (* use_dsp = "yes" *) wire signed [BITS-1:0] found;
        assign found = left * right;
        leeboard_delay #(.WIDTH(BITS), .CYCLES(CYCLES)) late (
            .clk(clk), .rst(1'b0), .data(found), .delayed(product));
      end
    end else if (A_BITS < B_BITS) begin : by_rows_of_a
      leeboard_lut_product #(
          .A_BITS(A_BITS), .A_SIGNED(A_SIGNED), .A_BIPOLAR(A_BIPOLAR),
          .B_BITS(B_BITS), .B_SIGNED(B_SIGNED), .B_BIPOLAR(B_BIPOLAR), .CYCLES(CYCLES)
      ) multiply (.clk(clk), .a(a), .b(b), .product(product));
    end else begin : by_rows_of_b
      leeboard_lut_product #(
          .A_BITS(B_BITS), .A_SIGNED(B_SIGNED), .A_BIPOLAR(B_BIPOLAR),
          .B_BITS(A_BITS), .B_SIGNED(A_SIGNED), .B_BIPOLAR(A_BIPOLAR), .CYCLES(CYCLES)
      ) multiply (.clk(clk), .a(b), .b(a), .product(product));
    end
  endgenerate
endmodule
