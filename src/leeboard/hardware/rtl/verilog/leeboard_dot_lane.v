// One processing element: SIMD products, an adder tree of LEVELS levels, and an accumulator.
// Each is a registered stage, with its bit of `enable`. Sums wrap around at ACC_BITS.
module leeboard_dot_lane #(
    parameter integer SIMD           = 2,
    parameter integer LEVELS         = 1,
    parameter integer IN_BITS        = 4,
    parameter [0:0]   IN_SIGNED      = 1'b0,
    parameter [0:0]   IN_BIPOLAR     = 1'b0,
    parameter integer WEIGHT_BITS    = 4,
    parameter [0:0]   WEIGHT_SIGNED  = 1'b1,
    parameter [0:0]   WEIGHT_BIPOLAR = 1'b0,
    parameter [0:0]   XNOR           = 1'b0,  // count the bits that agree
    parameter integer ACC_BITS       = 16,
    parameter         USE_DSP        = "auto"
) (
    input  wire                        clk,
    input  wire [          LEVELS+1:0] enable,
    input  wire                        restart,  // the accumulator begins a new sum
    input  wire [    SIMD*IN_BITS-1:0] operands,
    input  wire [SIMD*WEIGHT_BITS-1:0] weights,
    output reg  [        ACC_BITS-1:0] total
);
  localparam integer TERM_BITS = XNOR ? 1 : IN_BITS + WEIGHT_BITS;
  localparam [0:0] SIGNED = !XNOR && (IN_SIGNED || IN_BIPOLAR || WEIGHT_SIGNED || WEIGHT_BIPOLAR);

  function integer terms_at(input integer depth);
    terms_at = ((SIMD - 1) >> 2 * depth) + 1;
  endfunction

  (* use_dsp = USE_DSP *) reg [SIMD*TERM_BITS-1:0] products;
  wire [ACC_BITS-1:0] sum;
  wire unused = &USE_DSP;

  genvar s, d;
  generate
    if (XNOR) begin : agreement
      always @(posedge clk) if (enable[0]) products <= operands ~^ weights;
    end else begin : multipliers
      for (s = 0; s < SIMD; s = s + 1) begin : term
        wire [IN_BITS-1:0] x = operands[s*IN_BITS+:IN_BITS];
        wire [WEIGHT_BITS-1:0] w = weights[s*WEIGHT_BITS+:WEIGHT_BITS];
        wire signed [TERM_BITS-1:0] operand = IN_BIPOLAR
            ? {{WEIGHT_BITS{!x[0]}}, {IN_BITS{1'b1}}}
            : {{WEIGHT_BITS{IN_SIGNED && x[IN_BITS-1]}}, x};
        wire signed [TERM_BITS-1:0] weight = WEIGHT_BIPOLAR
            ? {{IN_BITS{!w[0]}}, {WEIGHT_BITS{1'b1}}}
            : {{IN_BITS{WEIGHT_SIGNED && w[WEIGHT_BITS-1]}}, w};
        always @(posedge clk) if (enable[0]) products[s*TERM_BITS+:TERM_BITS] <= operand * weight;
      end
    end

    for (d = 0; d <= LEVELS; d = d + 1) begin : level
      wire [terms_at(d)*(TERM_BITS+2*d)-1:0] terms;
      if (d == 0) begin : leaves
        assign terms = products;
      end else begin : adders
        leeboard_add_fours #(
            .TERMS(terms_at(d - 1)), .BITS(TERM_BITS + 2 * d - 2), .SIGNED(SIGNED)
        ) add (.clk(clk), .enable(enable[d]), .terms(level[d-1].terms), .sums(terms));
      end
    end
  endgenerate

  leeboard_resize #(.IN_BITS(TERM_BITS + 2 * LEVELS), .SIGNED(SIGNED), .OUT_BITS(ACC_BITS)) resize (
      .codes(level[LEVELS].terms), .values(sum));

  always @(posedge clk) if (enable[LEVELS+1]) total <= (restart ? {ACC_BITS{1'b0}} : total) + sum;
endmodule
