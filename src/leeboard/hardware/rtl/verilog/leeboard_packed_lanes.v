// LANES processing elements that share SIMD DSPs. Each DSP multiplies an operand by the weights of
// all the lanes at once, which lie PITCH bits apart in one factor.
//
// So that they need no adder before the DSP, the weights below the top lane are unsigned: a signed
// one comes with its sign bit inverted, which adds 2**(WEIGHT_BITS - 1). That many times the
// `operand_sum` is taken off again after the adder tree, and is due then.
//
// A lane's bits of the product hold its own product and a spill from the lane below, which is a
// borrow if the operand is negative. The adders of the tree undo it, through their carry inputs.
// With a PITCH of one bit less than a product, the spill is also that product's top bit. It is
// found by comparing the next lane's lowest bit with what it should be, which is a single AND.
// With one bit more than a product, the DSPs are summed in pairs before the lanes are taken apart.
module leeboard_packed_lanes #(
    parameter integer LANES         = 2,
    parameter integer PITCH         = 8,
    parameter integer SIMD          = 2,
    parameter integer STEPS         = 2,
    parameter integer STAGE_CYCLES  = 1,  // 0 or 1: of the product, the pair and the correction
    parameter integer TREE_CYCLES   = 1,
    parameter integer TOTAL_CYCLES  = 1,
    parameter integer IN_BITS       = 4,
    parameter [0:0]   IN_SIGNED     = 1'b0,
    parameter integer WEIGHT_BITS   = 4,
    parameter [0:0]   WEIGHT_SIGNED = 1'b1,
    parameter integer ACC_BITS      = 16
) (
    input  wire                              clk,
    input  wire                              step,
    input  wire                              clear,
    input  wire [          SIMD*IN_BITS-1:0] operands,
    input  wire [LANES*SIMD*WEIGHT_BITS-1:0] weights,
    input  wire [  IN_BITS+$clog2(SIMD)-1:0] operand_sum,
    output wire [        LANES*ACC_BITS-1:0] totals
);
  localparam [0:0] OVERLAPS = PITCH < IN_BITS + WEIGHT_BITS;
  localparam [0:0] PAIRED = PITCH > IN_BITS + WEIGHT_BITS;
  localparam integer TERMS = PAIRED ? (SIMD + 1) / 2 : SIMD;
  localparam integer TERM_BITS = OVERLAPS ? PITCH + 1 : PITCH;
  localparam integer TOP = (LANES - 1) * PITCH;
  localparam integer FACTOR_BITS = TOP + WEIGHT_BITS + (WEIGHT_SIGNED ? 0 : 1);
  localparam integer WORD_BITS = TOP + TERM_BITS;
  localparam integer SUM_BITS = TERM_BITS + $clog2(TERMS);

  genvar s, t, l;
  generate
    for (s = 0; s < SIMD; s = s + 1) begin : dsp
      wire [IN_BITS-1:0] x = operands[s*IN_BITS+:IN_BITS];
      wire signed [IN_BITS:0] operand = {IN_SIGNED && x[IN_BITS-1], x};
      wire signed [FACTOR_BITS-1:0] factor;
      (* use_dsp = "yes" *) wire signed [WORD_BITS-1:0] found;
      wire [WORD_BITS-1:0] product;

      for (l = 0; l < LANES; l = l + 1) begin : lane
        localparam integer BITS = l < LANES - 1 ? PITCH : FACTOR_BITS - TOP;
        assign factor[l*PITCH+:BITS] = {
          {BITS - WEIGHT_BITS{1'b0}}, weights[(l*SIMD+s)*WEIGHT_BITS+:WEIGHT_BITS]
        };
      end

      assign found = factor * operand;
      leeboard_delay #(.WIDTH(WORD_BITS), .CYCLES(STAGE_CYCLES)) late (
          .clk(clk), .rst(1'b0), .data(found), .delayed(product));
    end

    for (t = 0; t < TERMS; t = t + 1) begin : term
      wire [WORD_BITS-1:0] word;
      wire [LANES:0] spills;

      if (PAIRED) begin : pair
        wire [WORD_BITS-1:0] other = 2 * t + 1 < SIMD ? dsp[(2*t+1)%SIMD].product : 0;
        leeboard_delay #(.WIDTH(WORD_BITS), .CYCLES(STAGE_CYCLES)) late (
            .clk(clk), .rst(1'b0), .data(dsp[2*t].product + other), .delayed(word));
      end else begin : single
        assign word = dsp[t].product;
      end

      assign {spills[LANES], spills[0]} = {word[WORD_BITS-1], 1'b0};
      for (l = 1; l < LANES; l = l + 1) begin : boundary
        if (OVERLAPS) begin : shared_bit
          wire is_odd;
          leeboard_delay #(.CYCLES(STAGE_CYCLES)) late (
              .clk(clk), .rst(1'b0), .data(operands[t*IN_BITS] && weights[(l*SIMD+t)*WEIGHT_BITS]),
              .delayed(is_odd));
          assign spills[l] = word[l*PITCH] != is_odd;
        end else begin : apart
          assign spills[l] = IN_SIGNED && word[l*PITCH-1];
        end
      end
    end

    for (l = 0; l < LANES; l = l + 1) begin : lane
      localparam [0:0] SPILLED = l > 0 && (IN_SIGNED || OVERLAPS);
      localparam [0:0] IS_OFFSET = WEIGHT_SIGNED && l < LANES - 1;
      localparam [0:0] SIGNED = IN_SIGNED || (WEIGHT_SIGNED && !IS_OFFSET);
      wire [TERMS*TERM_BITS-1:0] terms;
      wire [TERMS-1:0] carries;
      wire [SUM_BITS:0] sum, corrected;
      wire [SUM_BITS+1:0] late;
      wire [ACC_BITS-1:0] extended;
      wire carry;

      // A carry from below is taken off as 1 - carry, and the accumulator starts lower by those ones.
      for (t = 0; t < TERMS; t = t + 1) begin : part
        wire unused = &term[t].spills;
        assign carries[t] = term[t].spills[l] == IN_SIGNED;
        assign terms[t*TERM_BITS+:TERM_BITS] = {
          OVERLAPS ? term[t].spills[l+1] : term[t].word[l*PITCH+TERM_BITS-1],
          term[t].word[l*PITCH+:TERM_BITS-1]
        };
      end

      leeboard_adder_tree #(
          .TERMS(TERMS), .BITS(TERM_BITS), .SIGNED(SIGNED), .CARRIES(SPILLED), .CYCLES(TREE_CYCLES),
          .SUM_BITS(SUM_BITS + 1)
      ) tree (.clk(clk), .terms(terms), .carries(carries), .sum(sum), .carry(carry));

      if (IS_OFFSET) begin : offset
        localparam integer LOW = WEIGHT_BITS - 1;
        wire [SUM_BITS-LOW:0] excess;
        leeboard_resize #(
            .IN_BITS(IN_BITS + $clog2(SIMD)), .SIGNED(IN_SIGNED), .OUT_BITS(SUM_BITS + 1 - LOW)
        ) resize (.codes(operand_sum), .values(excess));
        assign corrected = {sum[SUM_BITS:LOW] - excess, sum[LOW-1:0]};
      end else begin : exact
        wire unused = &operand_sum;
        assign corrected = sum;
      end

      leeboard_delay #(.WIDTH(SUM_BITS + 2), .CYCLES(WEIGHT_SIGNED ? STAGE_CYCLES : 0)) correction (
          .clk(clk), .rst(1'b0), .data({corrected, carry}), .delayed(late));
      leeboard_resize #(.IN_BITS(SUM_BITS + 1), .SIGNED(1'b1), .OUT_BITS(ACC_BITS)) resize (
          .codes(late[SUM_BITS+1:1]), .values(extended));
      leeboard_accumulator #(
          .BITS(ACC_BITS), .START(SPILLED && !IN_SIGNED ? -SIMD * STEPS : 0), .SINGLE(STEPS == 1),
          .CYCLES(TOTAL_CYCLES)
      ) accumulator (
          .clk(clk), .step(step), .clear(clear), .term(extended), .carry(late[0]),
          .total(totals[l*ACC_BITS+:ACC_BITS]));
    end
  endgenerate
endmodule
