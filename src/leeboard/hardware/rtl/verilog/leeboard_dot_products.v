// The arithmetic of the matrix units: PE dot products at once, each of STEPS steps of SIMD
// terms, then any activation.
// A step may be taken while `can_step` is high; its operands and weights are due in the next cycle.
module leeboard_dot_products #(
    parameter integer PE              = 1,
    parameter integer SIMD            = 1,
    parameter integer STEPS           = 2,
    parameter [0:0]   DEPTHWISE       = 1'b0,  // each PE has operands of its own
    parameter integer PIPELINING      = 1,  // 0: shallow, 1: standard, 2: deep
    parameter integer DELAY           = PIPELINING / 2,  // registers before the multipliers
    parameter [0:0]   LATE_WEIGHTS    = 1'b0,  // they come a cycle after their operands
    parameter [0:0]   IN_DSPS         = 1'b0,
    parameter integer PACKED          = 1,  // processing elements that share their DSPs
    parameter integer PITCH           = 0,  // if several do: see `leeboard_packed_lanes`
    parameter integer IN_BITS         = 4,
    parameter [0:0]   IN_SIGNED       = 1'b0,
    parameter [0:0]   IN_BIPOLAR      = 1'b0,
    parameter integer WEIGHT_BITS     = 4,
    parameter [0:0]   WEIGHT_SIGNED   = 1'b1,
    parameter [0:0]   WEIGHT_BIPOLAR  = 1'b0,
    parameter [0:0]   XNOR            = 1'b0,
    parameter integer ACC_BITS        = 16,
    parameter [0:0]   ACC_SIGNED      = 1'b1,
    parameter integer THRESHOLD_SETS  = 0,  // beats until they repeat; 0: none, OUT_BITS = ACC_BITS
    parameter integer OUT_BITS        = 16,
    parameter integer BIAS            = 0,
    parameter integer MULTIPLIER_BITS = 0,  // if not 0, these six describe a requantiser
    parameter [0:0]   POWERS_OF_TWO   = 1'b0,
    parameter integer ADDEND_BITS     = 0,
    parameter integer SHIFT           = 0,
    parameter integer CARRIES         = 0,
    parameter [0:0]   OUT_SIGNED      = 1'b0,
    parameter integer QUEUE           = 3,
    parameter         THRESHOLDS      = ""
) (
    input  wire                                         clk,
    input  wire                                         rst,
    output wire                                         can_step,
    input  wire                                         step,
    output wire                                         last_step,
    input  wire [(DEPTHWISE ? PE : 1)*SIMD*IN_BITS-1:0] operands,
    input  wire [              PE*SIMD*WEIGHT_BITS-1:0] weights,
    output wire [                      PE*OUT_BITS-1:0] out_data,
    output wire                                         out_valid,
    input  wire                                         out_ready,
    output wire                                         busy
);
  localparam [0:0] DEEP = PIPELINING == 2;
  localparam integer OPERAND_BITS = (DEPTHWISE ? PE : 1) * SIMD * IN_BITS;
  localparam integer LANE_BITS = SIMD * WEIGHT_BITS;
  localparam integer NARROW = IN_BITS < WEIGHT_BITS ? IN_BITS : WEIGHT_BITS;
  localparam integer WIDE = IN_BITS + WEIGHT_BITS - NARROW;
  localparam [0:0] OFFSET = PACKED > 1 && WEIGHT_SIGNED;
  localparam [0:0] PAIRED = PACKED > 1 && PITCH > IN_BITS + WEIGHT_BITS;

  // Deep pipelines register each level of adders, standard ones every other, shallow ones few or none.
  localparam integer LEVELS = $clog2(SIMD) - (PAIRED ? 1 : 0);
  localparam integer STAGE_CYCLES = PIPELINING > 0 ? 1 : 0;
  localparam integer PRODUCT_CYCLES = !DEEP || PACKED > 1 ? STAGE_CYCLES
      : IN_DSPS ? (WIDE > 17 ? 4 : 1) : NARROW > 2 ? ($clog2(NARROW) + 1) / 2 : 1;
  localparam integer TREE_CYCLES = PIPELINING == 0 ? (LEVELS > 4 ? 2 : 0)
      : !DEEP ? (LEVELS + 1) / 2 : WIDE == 1 && LEVELS > 1 ? LEVELS - 1 : LEVELS;
  localparam integer TERM_CYCLES = PRODUCT_CYCLES + (PAIRED ? STAGE_CYCLES : 0) + TREE_CYCLES;
  localparam integer OPERAND_CYCLES = LATE_WEIGHTS ? DELAY + 1 : DELAY;
  localparam integer SUM_CYCLES = OPERAND_CYCLES + TERM_CYCLES + (OFFSET ? STAGE_CYCLES : 0);
  localparam integer TOTAL_CYCLES = PIPELINING == 1 ? 1 : 0;

  // In the accumulators: a step at all, and the last step of a sum.
  reg adding, ending;
  wire clear = rst || ending;
  wire [ PE*ACC_BITS-1:0] totals;
  wire [ PE*OUT_BITS-1:0] result;
  wire [OPERAND_BITS-1:0] late_operands;
  wire [PE*LANE_BITS-1:0] offset_weights, late_weights;
  wire room, push, late_step, late_last, finished;

  assign can_step = room || !last_step;

  always @(posedge clk) begin
    adding <= !rst && late_step;
    ending <= !rst && late_last;
  end

  leeboard_counter #(.COUNT(STEPS)) steps (.clk(clk), .rst(rst), .step(step), .last(last_step));

  leeboard_delay #(.WIDTH(2), .CYCLES(SUM_CYCLES)) delay_steps (
      .clk(clk), .rst(rst), .data({step, step && last_step}), .delayed({late_step, late_last}));
  leeboard_delay #(.CYCLES(TOTAL_CYCLES)) delay_end (
      .clk(clk), .rst(rst), .data(ending), .delayed(finished));
  leeboard_delay #(.WIDTH(OPERAND_BITS), .CYCLES(OPERAND_CYCLES)) delay_operands (
      .clk(clk), .rst(1'b0), .data(operands), .delayed(late_operands));
  leeboard_delay #(.WIDTH(PE * LANE_BITS), .CYCLES(DELAY)) delay_weights (
      .clk(clk), .rst(1'b0), .data(offset_weights), .delayed(late_weights));

  genvar p;
  generate
    if (PACKED > 1) begin : sharing
      localparam [WEIGHT_BITS-1:0] SIGN = {WEIGHT_SIGNED, {WEIGHT_BITS - 1{1'b0}}};
      wire [IN_BITS+$clog2(SIMD)-1:0] operand_sum;
      wire unused_carry;

      leeboard_adder_tree #(
          .TERMS(SIMD), .BITS(IN_BITS), .SIGNED(IN_SIGNED), .CYCLES(TERM_CYCLES),
          .SUM_BITS(IN_BITS + $clog2(SIMD))
      ) operand_tree (
          .clk(clk), .terms(late_operands), .carries({SIMD{1'b0}}), .sum(operand_sum),
          .carry(unused_carry));

      for (p = 0; p < PE; p = p + PACKED) begin : group
        localparam integer LANES = PE - p < PACKED ? PE - p : PACKED;
        assign offset_weights[p*LANE_BITS+:LANES*LANE_BITS] =
            weights[p*LANE_BITS+:LANES*LANE_BITS] ^ {LANES * SIMD{SIGN}} >> LANE_BITS;
        leeboard_packed_lanes #(
            .LANES(LANES), .PITCH(PITCH), .SIMD(SIMD), .STEPS(STEPS), .STAGE_CYCLES(STAGE_CYCLES),
            .TREE_CYCLES(TREE_CYCLES), .TOTAL_CYCLES(TOTAL_CYCLES), .ACC_BITS(ACC_BITS),
            .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED),
            .WEIGHT_BITS(WEIGHT_BITS), .WEIGHT_SIGNED(WEIGHT_SIGNED)
        ) lanes (
            .clk(clk), .step(adding), .clear(clear), .operands(late_operands),
            .weights(late_weights[p*LANE_BITS+:LANES*LANE_BITS]), .operand_sum(operand_sum),
            .totals(totals[p*ACC_BITS+:LANES*ACC_BITS]));
      end
      wire unused = &{IN_BIPOLAR, WEIGHT_BIPOLAR};
    end else begin : separate
      assign offset_weights = weights;
      for (p = 0; p < PE; p = p + 1) begin : element
        leeboard_dot_lane #(
            .SIMD(SIMD), .STEPS(STEPS), .PRODUCT_CYCLES(PRODUCT_CYCLES), .TREE_CYCLES(TREE_CYCLES),
            .TOTAL_CYCLES(TOTAL_CYCLES), .XNOR(XNOR), .ACC_BITS(ACC_BITS), .IN_DSPS(IN_DSPS),
            .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED), .IN_BIPOLAR(IN_BIPOLAR),
            .WEIGHT_BITS(WEIGHT_BITS), .WEIGHT_SIGNED(WEIGHT_SIGNED), .WEIGHT_BIPOLAR(WEIGHT_BIPOLAR)
        ) lane (
            .clk(clk), .step(adding), .clear(clear),
            .operands(late_operands[(DEPTHWISE ? p : 0)*SIMD*IN_BITS+:SIMD*IN_BITS]),
            .weights(late_weights[p*LANE_BITS+:LANE_BITS]), .total(totals[p*ACC_BITS+:ACC_BITS]));
      end
    end

    if (THRESHOLD_SETS > 0) begin : thresholded
      leeboard_activation #(
          .LANES(PE), .FOLDS(THRESHOLD_SETS), .IN_BITS(ACC_BITS), .IN_SIGNED(ACC_SIGNED),
          .MULTIPLIER_BITS(MULTIPLIER_BITS), .ADDEND_BITS(ADDEND_BITS), .SHIFT(SHIFT),
          .CARRIES(CARRIES), .OUT_SIGNED(OUT_SIGNED), .POWERS_OF_TWO(POWERS_OF_TWO),
          .OUT_BITS(OUT_BITS), .BIAS(BIAS), .PIPELINING(PIPELINING), .FILES(THRESHOLDS)
      ) activation (
          .clk(clk), .rst(rst), .in_valid(finished), .in_data(totals),
          .out_valid(push), .out_data(result));
    end else begin : plain
      wire unused = &{
        ACC_SIGNED, BIAS, THRESHOLDS, MULTIPLIER_BITS, ADDEND_BITS, SHIFT, CARRIES, OUT_SIGNED,
        POWERS_OF_TWO
      };
      assign push = finished;
      assign result = totals;
    end
  endgenerate

  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(step && last_step), .push(push), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
