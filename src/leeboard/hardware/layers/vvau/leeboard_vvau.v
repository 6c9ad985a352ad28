// A depthwise convolution. It reads all TAPS of PE channels, SIMD taps a beat, then the next PE.
module leeboard_vvau #(
    parameter integer CHANNELS        = 4,
    parameter integer TAPS            = 9,
    parameter integer PE              = 2,
    parameter integer SIMD            = 1,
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
    parameter integer ROW_WORDS       = 1,  // of the weights' memory, in a deep pipeline
    parameter         RAM_STYLE       = "auto",
    parameter         WEIGHTS         = "",
    parameter         THRESHOLDS      = ""
) (
    input  wire                       clk,
    input  wire                       rst,
    input  wire [SIMD*PE*IN_BITS-1:0] in_data,
    input  wire                       in_valid,
    output wire                       in_ready,
    output wire [    PE*OUT_BITS-1:0] out_data,
    output wire                       out_valid,
    input  wire                       out_ready,
    output wire                       busy
);
  reg [PE*SIMD*IN_BITS-1:0] operands;
  wire [PE*SIMD*WEIGHT_BITS-1:0] weights;
  wire step = in_valid && in_ready;
  wire unused_last_step;

  // A beat has its channels innermost, and the operands of a channel lie together.
  genvar lane;
  generate
    for (lane = 0; lane < PE * SIMD; lane = lane + 1) begin : operand
      localparam integer SOURCE = lane % SIMD * PE + lane / SIMD;
      always @(posedge clk)
        if (step) operands[lane*IN_BITS+:IN_BITS] <= in_data[SOURCE*IN_BITS+:IN_BITS];
    end
  endgenerate

  leeboard_weight_rom #(
      .WIDTH(PE * SIMD * WEIGHT_BITS), .WORDS(TAPS / SIMD * CHANNELS / PE), .ROW_WORDS(ROW_WORDS),
      .RAM_STYLE(RAM_STYLE), .FILE(WEIGHTS)
  ) memory (.clk(clk), .rst(rst), .read(step), .data(weights));

  leeboard_dot_products #(
      .PE(PE), .SIMD(SIMD), .STEPS(TAPS / SIMD), .DEPTHWISE(1'b1), .LATE_WEIGHTS(ROW_WORDS > 1),
      .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED), .IN_BIPOLAR(IN_BIPOLAR),
      .WEIGHT_BITS(WEIGHT_BITS), .WEIGHT_SIGNED(WEIGHT_SIGNED), .WEIGHT_BIPOLAR(WEIGHT_BIPOLAR),
      .XNOR(XNOR), .ACC_BITS(ACC_BITS), .ACC_SIGNED(ACC_SIGNED), .THRESHOLD_SETS(THRESHOLD_SETS),
      .OUT_BITS(OUT_BITS), .BIAS(BIAS), .QUEUE(QUEUE), .PIPELINING(PIPELINING), .IN_DSPS(IN_DSPS),
      .MULTIPLIER_BITS(MULTIPLIER_BITS), .ADDEND_BITS(ADDEND_BITS), .SHIFT(SHIFT),
      .CARRIES(CARRIES), .OUT_SIGNED(OUT_SIGNED), .POWERS_OF_TWO(POWERS_OF_TWO),
      .THRESHOLDS(THRESHOLDS)
  ) products (
      .clk(clk), .rst(rst), .can_step(in_ready), .step(step), .last_step(unused_last_step),
      .operands(operands), .weights(weights), .out_data(out_data), .out_valid(out_valid),
      .out_ready(out_ready), .busy(busy));
endmodule
