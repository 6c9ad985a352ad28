// Sends each pixel SCALE_W times, and each row SCALE_H times. A pixel is FOLDS beats.
module leeboard_upsample #(
    parameter integer WIDTH        = 8,
    parameter integer FOLDS        = 1,
    parameter integer IN_H         = 4,
    parameter integer IN_W         = 4,
    parameter integer SCALE_H      = 2,
    parameter integer SCALE_W      = 2,
    parameter [0:0]   REGISTERED   = 1'b0,
    parameter integer BUFFER_WORDS = 6,
    parameter         RAM_STYLE    = "auto"
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] in_data,
    input  wire             in_valid,
    output wire             in_ready,
    output wire [WIDTH-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready,
    output wire             busy
);
  localparam integer ROW = IN_W * FOLDS;

  // One number for each loop, from the outermost.
  function [159:0] loops(input integer y, copy_y, x, copy_x, fold);
    loops = {y, copy_y, x, copy_x, fold};
  endfunction

  // Where rows are not repeated, each pixel is free as soon as it has been sent.
  leeboard_line_buffer #(
      .WIDTH(WIDTH), .WORDS(BUFFER_WORDS), .FRAME_WORDS(IN_H * ROW),
      .LOOPS(5), .INNER(SCALE_H > 1 ? 4 : 2),
      .TURNS(loops(IN_H, SCALE_H, IN_W, SCALE_W, FOLDS)),
      .STRIDES(loops(ROW, 0, FOLDS, 0, 1)), .REGISTERED(REGISTERED), .RAM_STYLE(RAM_STYLE)
  ) lines (
      .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
