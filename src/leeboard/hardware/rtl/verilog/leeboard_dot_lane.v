// One processing element: SIMD products, an adder tree and an accumulator, each with so many cycles.
// `step` and `clear` are the accumulator's. Sums wrap around at ACC_BITS.
module leeboard_dot_lane #(
    parameter integer SIMD           = 2,
    parameter integer STEPS          = 2,
    parameter integer PRODUCT_CYCLES = 1,
    parameter integer TREE_CYCLES    = 1,
    parameter integer TOTAL_CYCLES   = 1,
    parameter integer IN_BITS        = 4,
    parameter [0:0]   IN_SIGNED      = 1'b0,
    parameter [0:0]   IN_BIPOLAR     = 1'b0,
    parameter integer WEIGHT_BITS    = 4,
    parameter [0:0]   WEIGHT_SIGNED  = 1'b1,
    parameter [0:0]   WEIGHT_BIPOLAR = 1'b0,
    parameter [0:0]   XNOR           = 1'b0,  // count the bits that agree
    parameter integer ACC_BITS       = 16,
    parameter [0:0]   IN_DSPS        = 1'b0
) (
    input  wire                        clk,
    input  wire                        step,
    input  wire                        clear,
    input  wire [    SIMD*IN_BITS-1:0] operands,
    input  wire [SIMD*WEIGHT_BITS-1:0] weights,
    output wire [        ACC_BITS-1:0] total
);
  localparam integer TERM_BITS = XNOR ? 1 : IN_BITS + WEIGHT_BITS;
  localparam [0:0] SIGNED = !XNOR && (IN_SIGNED || IN_BIPOLAR || WEIGHT_SIGNED || WEIGHT_BIPOLAR);

  wire [SIMD*TERM_BITS-1:0] products;
  wire [ACC_BITS-1:0] sum;
  wire unused_carry;

  genvar s;
  generate
    if (XNOR) begin : agreement
      wire unused = IN_DSPS;
      leeboard_delay #(.WIDTH(SIMD), .CYCLES(PRODUCT_CYCLES)) late (
          .clk(clk), .rst(1'b0), .data(operands ~^ weights), .delayed(products));
    end else begin : multipliers
      for (s = 0; s < SIMD; s = s + 1) begin : term
        leeboard_product #(
            .A_BITS(IN_BITS), .A_SIGNED(IN_SIGNED), .A_BIPOLAR(IN_BIPOLAR), .B_BITS(WEIGHT_BITS),
            .B_SIGNED(WEIGHT_SIGNED), .B_BIPOLAR(WEIGHT_BIPOLAR), .CYCLES(PRODUCT_CYCLES),
            .IN_DSPS(IN_DSPS)
        ) multiply (
            .clk(clk), .a(operands[s*IN_BITS+:IN_BITS]), .b(weights[s*WEIGHT_BITS+:WEIGHT_BITS]),
            .product(products[s*TERM_BITS+:TERM_BITS]));
      end
    end
  endgenerate

  leeboard_adder_tree #(
      .TERMS(SIMD), .BITS(TERM_BITS), .SIGNED(SIGNED), .CYCLES(TREE_CYCLES), .SUM_BITS(ACC_BITS)
  ) tree (.clk(clk), .terms(products), .carries({SIMD{1'b0}}), .sum(sum), .carry(unused_carry));
  leeboard_accumulator #(.BITS(ACC_BITS), .SINGLE(STEPS == 1), .CYCLES(TOTAL_CYCLES)) accumulator (
      .clk(clk), .step(step), .clear(clear), .term(sum), .carry(1'b0), .total(total));
endmodule
