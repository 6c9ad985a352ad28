// Registers both directions of a stream, at one beat a cycle.
module leeboard_register #(
    parameter integer WIDTH = 8
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] in_data,
    input  wire             in_valid,
    output wire             in_ready,
    output wire [WIDTH-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready
);
  wire take = in_valid && in_ready;
  wire unused_busy;

  leeboard_queue #(.WIDTH(WIDTH), .SLOTS(2)) queue (
      .clk(clk), .rst(rst), .room(in_ready), .reserve(take), .push(take), .result(in_data),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(unused_busy));
endmodule
