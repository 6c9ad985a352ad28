// Sends each window of an image. A pixel is FOLDS beats. A window goes pixel by pixel or, if
// DEPTHWISE, as the first beat of all its pixels, then the second, and so on.
// If PARALLEL, the beats of all its pixels are sent as one.
module leeboard_sliding_window #(
    parameter integer WIDTH        = 8,
    parameter integer FOLDS        = 1,
    parameter integer IN_H         = 4,
    parameter integer IN_W         = 4,
    parameter integer OUT_H        = 3,
    parameter integer OUT_W        = 3,
    parameter integer KERNEL_H     = 2,
    parameter integer KERNEL_W     = 2,
    parameter integer STRIDE_H     = 1,
    parameter integer STRIDE_W     = 1,
    parameter integer DILATION_H   = 1,
    parameter integer DILATION_W   = 1,
    parameter [0:0]   DEPTHWISE    = 1'b0,
    parameter [0:0]   PARALLEL     = 1'b0,
    parameter integer SENT         = WIDTH * (PARALLEL ? KERNEL_H * KERNEL_W : 1),
    parameter [0:0]   REGISTERED   = 1'b0,
    parameter integer BUFFER_WORDS = 10,
    parameter         RAM_STYLE    = "auto"
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] in_data,
    input  wire             in_valid,
    output wire             in_ready,
    output wire [ SENT-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready,
    output wire             busy
);
  localparam integer ROW = IN_W * FOLDS;

  // One number for each loop, from the outermost.
  function [159:0] loops(input integer y, x, tap_y, tap_x, fold);
    loops = DEPTHWISE ? {y, x, fold, tap_y, tap_x} : {y, x, tap_y, tap_x, fold};
  endfunction

  generate
    if (PARALLEL) begin : whole
      wire unused = &{OUT_H, OUT_W, DEPTHWISE, REGISTERED, BUFFER_WORDS, ROW};
      leeboard_parallel_window #(
          .WIDTH(WIDTH), .FOLDS(FOLDS), .IN_H(IN_H), .IN_W(IN_W), .KERNEL_H(KERNEL_H),
          .KERNEL_W(KERNEL_W), .STRIDE_H(STRIDE_H), .STRIDE_W(STRIDE_W), .DILATION_H(DILATION_H),
          .DILATION_W(DILATION_W), .RAM_STYLE(RAM_STYLE)
      ) lines (
          .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
          .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
    end else begin : by_tap
      leeboard_line_buffer #(
          .WIDTH(WIDTH), .WORDS(BUFFER_WORDS), .FRAME_WORDS(IN_H * ROW), .LOOPS(5), .INNER(3),
          .TURNS(loops(OUT_H, OUT_W, KERNEL_H, KERNEL_W, FOLDS)),
          .STRIDES(loops(STRIDE_H * ROW, STRIDE_W * FOLDS, DILATION_H * ROW, DILATION_W * FOLDS, 1)),
          .REGISTERED(REGISTERED), .RAM_STYLE(RAM_STYLE)
      ) lines (
          .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
          .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
    end
  endgenerate
endmodule
