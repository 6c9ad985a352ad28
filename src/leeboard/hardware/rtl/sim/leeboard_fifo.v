// Stands in for leeboard_fifo when depths are chosen at run time. It has the same timing at every
// depth, and takes memory only for the beats that it holds. For simulation alone.
module leeboard_fifo #(
    parameter integer WIDTH     = 8,
    parameter integer DEPTH     = 2,
    parameter [0:0]   CLOCKED   = 1'b0,
    parameter         RAM_STYLE = "auto"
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
  longint depth = DEPTH;  // the bench may set it before the first cycle
  longint count;
  logic [WIDTH-1:0] beats[$];
  logic [WIDTH-1:0] oldest;

  assign in_ready = depth == 0 ? out_ready : count != depth;
  assign out_valid = in_valid || count != 0;
  assign out_data = count == 0 ? in_data : oldest;
  assign busy = 1'b0;

  wire push = in_valid && in_ready;
  wire pop = out_valid && out_ready;

  always @(posedge clk)
    if (rst) count <= 0;
    else if (push || pop) begin
      if (push) beats.push_back(in_data);
      if (pop) void'(beats.pop_front());
      if (beats.size() != 0) oldest <= beats[0];
      count <= beats.size();
    end
endmodule
