// Multiplies each vector of MW elements by a matrix of MH columns, PE columns at a time.
// The vector is read from the input for the first PE columns, and replayed for the others.
module leeboard_mvau #(
    parameter integer MW              = 4,
    parameter integer MH              = 4,
    parameter integer PE              = 2,
    parameter integer SIMD            = 2,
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
    parameter integer PIPELINING      = 1,  // 0: shallow, 1: standard, 2: deep
    parameter [0:0]   IN_DSPS         = 1'b0,
    parameter integer PACKED          = 1,  // processing elements that share their DSPs
    parameter integer PITCH           = 0,
    parameter integer ROW_WORDS       = 1,  // of the weights' memory, in a deep pipeline
    parameter         RAM_STYLE       = "auto",
    parameter         WEIGHTS         = "",
    parameter         THRESHOLDS      = ""
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire [SIMD*IN_BITS-1:0] in_data,
    input  wire                    in_valid,
    output wire                    in_ready,
    output wire [ PE*OUT_BITS-1:0] out_data,
    output wire                    out_valid,
    input  wire                    out_ready,
    output wire                    busy
);
  localparam integer STEPS = MW / SIMD;
  localparam integer FOLDS = MH / PE;

  reg [SIMD*IN_BITS-1:0] vector[0:STEPS-1];
  reg [SIMD*IN_BITS-1:0] operands;
  wire [PE*SIMD*WEIGHT_BITS-1:0] weights;
  reg replaying;
  wire [(STEPS > 1 ? $clog2(STEPS) : 1)-1:0] position;
  wire can_step, last_step, last_fold, summing;
  wire step = can_step && (replaying || in_valid);

  assign in_ready = can_step && !replaying;
  assign busy = step || summing;

  leeboard_pointer #(.WORDS(STEPS)) steps (.clk(clk), .rst(rst), .step(step), .address(position));
  leeboard_counter #(.COUNT(FOLDS)) folds (
      .clk(clk), .rst(rst), .step(step && last_step), .last(last_fold));

  always @(posedge clk)
    if (rst) replaying <= 1'b0;
    else if (step && last_step) replaying <= !last_fold;

  always @(posedge clk)
    if (step) begin
      if (replaying && FOLDS > 1) operands <= vector[position];
      else begin
        operands <= in_data;
        vector[position] <= in_data;
      end
    end

  leeboard_weight_rom #(
      .WIDTH(PE * SIMD * WEIGHT_BITS), .WORDS(STEPS * FOLDS), .ROW_WORDS(ROW_WORDS),
      .RAM_STYLE(RAM_STYLE), .FILE(WEIGHTS)
  ) memory (.clk(clk), .rst(rst), .read(step), .data(weights));

  leeboard_dot_products #(
      .PE(PE), .SIMD(SIMD), .STEPS(STEPS), .DEPTHWISE(1'b0), .LATE_WEIGHTS(ROW_WORDS > 1),
      .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED), .IN_BIPOLAR(IN_BIPOLAR),
      .WEIGHT_BITS(WEIGHT_BITS), .WEIGHT_SIGNED(WEIGHT_SIGNED), .WEIGHT_BIPOLAR(WEIGHT_BIPOLAR),
      .XNOR(XNOR), .ACC_BITS(ACC_BITS), .ACC_SIGNED(ACC_SIGNED), .THRESHOLD_SETS(THRESHOLD_SETS),
      .OUT_BITS(OUT_BITS), .BIAS(BIAS), .QUEUE(QUEUE), .PIPELINING(PIPELINING),
      .IN_DSPS(IN_DSPS), .PACKED(PACKED), .PITCH(PITCH),
      .MULTIPLIER_BITS(MULTIPLIER_BITS), .ADDEND_BITS(ADDEND_BITS), .SHIFT(SHIFT),
      .CARRIES(CARRIES), .OUT_SIGNED(OUT_SIGNED), .POWERS_OF_TWO(POWERS_OF_TWO),
      .THRESHOLDS(THRESHOLDS)
  ) products (
      .clk(clk), .rst(rst), .can_step(can_step), .step(step), .last_step(last_step),
      .operands(operands), .weights(weights), .out_data(out_data), .out_valid(out_valid),
      .out_ready(out_ready), .busy(summing));
endmodule
