// Sends each beat to every output. Each has its own register, so they need not be ready together.
module leeboard_duplicate #(
    parameter integer WIDTH   = 8,
    parameter integer OUTPUTS = 2
) (
    input  wire                     clk,
    input  wire                     rst,
    input  wire [        WIDTH-1:0] in_data,
    input  wire                     in_valid,
    output wire                     in_ready,
    output wire [OUTPUTS*WIDTH-1:0] out_data,
    output wire [      OUTPUTS-1:0] out_valid,
    input  wire [      OUTPUTS-1:0] out_ready,
    output wire                     busy
);
  wire [OUTPUTS-1:0] room;

  assign in_ready = &room;
  assign busy = 1'b0;

  genvar o;
  generate
    for (o = 0; o < OUTPUTS; o = o + 1) begin : copy
      leeboard_register #(.WIDTH(WIDTH)) beats (
          .clk(clk), .rst(rst), .in_data(in_data), .in_valid(in_valid && in_ready),
          .in_ready(room[o]), .out_data(out_data[o*WIDTH+:WIDTH]), .out_valid(out_valid[o]),
          .out_ready(out_ready[o]));
    end
  endgenerate
endmodule
