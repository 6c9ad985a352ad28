// The arithmetic of the matrix units: PE dot products at once, each of STEPS steps of SIMD
// terms, then any activation.
// A step may be taken while `can_step` is high; its operands and weights are due in the next cycle.
module leeboard_dot_products #(
    parameter integer PE              = 1,
    parameter integer SIMD            = 1,
    parameter integer STEPS           = 2,
    parameter [0:0]   DEPTHWISE       = 1'b0,  // each PE has operands of its own
    parameter integer DELAY           = 0,  // registers between the operands and the multipliers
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
    parameter         USE_DSP         = "auto",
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
  localparam integer LEVELS = ($clog2(SIMD) + 1) / 2;

  // What each stage holds: a step at all, and the last step of a sum.
  reg  [             LEVELS+1:0] stepping;
  reg  [             LEVELS+2:0] finishing;
  reg                            restart;
  wire [        PE*ACC_BITS-1:0] totals;
  wire [        PE*OUT_BITS-1:0] result;
  wire [(DEPTHWISE ? PE : 1)*SIMD*IN_BITS-1:0] late_operands;
  wire [PE*SIMD*WEIGHT_BITS-1:0] late_weights;
  wire room, push, late_step, late_last;

  assign can_step = room || !last_step;

  always @(posedge clk)
    if (rst) begin
      stepping  <= 0;
      finishing <= 0;
      restart   <= 1'b1;
    end else begin
      stepping  <= {stepping[LEVELS:0], late_step};
      finishing <= {finishing[LEVELS+1:0], late_step && late_last};
      if (stepping[LEVELS+1]) restart <= finishing[LEVELS+1];
    end

  leeboard_counter #(.COUNT(STEPS)) steps (.clk(clk), .rst(rst), .step(step), .last(last_step));

  leeboard_delay #(.WIDTH(2), .CYCLES(DELAY)) delay_steps (
      .clk(clk), .rst(rst), .data({step, last_step}), .delayed({late_step, late_last}));
  leeboard_delay #(.WIDTH((DEPTHWISE ? PE : 1) * SIMD * IN_BITS), .CYCLES(DELAY)) delay_operands (
      .clk(clk), .rst(1'b0), .data(operands), .delayed(late_operands));
  leeboard_delay #(.WIDTH(PE * SIMD * WEIGHT_BITS), .CYCLES(DELAY)) delay_weights (
      .clk(clk), .rst(1'b0), .data(weights), .delayed(late_weights));

  genvar p;
  generate
    for (p = 0; p < PE; p = p + 1) begin : element
      leeboard_dot_lane #(
          .SIMD(SIMD), .LEVELS(LEVELS), .XNOR(XNOR), .ACC_BITS(ACC_BITS), .USE_DSP(USE_DSP),
          .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED), .IN_BIPOLAR(IN_BIPOLAR),
          .WEIGHT_BITS(WEIGHT_BITS), .WEIGHT_SIGNED(WEIGHT_SIGNED), .WEIGHT_BIPOLAR(WEIGHT_BIPOLAR)
      ) lane (
          .clk(clk), .enable(stepping), .restart(restart || STEPS == 1),
          .operands(late_operands[(DEPTHWISE ? p : 0)*SIMD*IN_BITS+:SIMD*IN_BITS]),
          .weights(late_weights[p*SIMD*WEIGHT_BITS+:SIMD*WEIGHT_BITS]),
          .total(totals[p*ACC_BITS+:ACC_BITS]));
    end

    if (THRESHOLD_SETS > 0) begin : thresholded
      leeboard_activation #(
          .LANES(PE), .FOLDS(THRESHOLD_SETS), .IN_BITS(ACC_BITS), .IN_SIGNED(ACC_SIGNED),
          .MULTIPLIER_BITS(MULTIPLIER_BITS), .ADDEND_BITS(ADDEND_BITS), .SHIFT(SHIFT),
          .CARRIES(CARRIES), .OUT_SIGNED(OUT_SIGNED), .POWERS_OF_TWO(POWERS_OF_TWO),
          .OUT_BITS(OUT_BITS), .BIAS(BIAS), .FILES(THRESHOLDS)
      ) activation (
          .clk(clk), .rst(rst), .in_valid(finishing[LEVELS+2]), .in_data(totals),
          .out_valid(push), .out_data(result));
    end else begin : plain
      wire unused = &{
        ACC_SIGNED, BIAS, THRESHOLDS, MULTIPLIER_BITS, ADDEND_BITS, SHIFT, CARRIES, OUT_SIGNED,
        POWERS_OF_TWO
      };
      assign push = finishing[LEVELS+2];
      assign result = totals;
    end
  endgenerate

  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(step && last_step), .push(push), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
