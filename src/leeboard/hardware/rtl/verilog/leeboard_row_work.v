// Whether some row of BEATS beats has been taken whole, and has not yet been pushed whole.
module leeboard_row_work #(
    parameter integer BEATS = 2,
    parameter integer ROWS  = 2   // the most that there can be
) (
    input  wire clk,
    input  wire rst,
    input  wire take,
    input  wire push,
    output wire busy
);
  reg [$clog2(ROWS+1)-1:0] count;
  wire last_taken, last_pushed;
  wire begins = take && last_taken, ends = push && last_pushed;

  assign busy = count != 0;

  leeboard_counter #(.COUNT(BEATS)) taken (.clk(clk), .rst(rst), .step(take), .last(last_taken));
  leeboard_counter #(.COUNT(BEATS)) pushed (.clk(clk), .rst(rst), .step(push), .last(last_pushed));

  always @(posedge clk)
    if (rst) count <= 0;
    else if (begins != ends) count <= ends ? count - 1'b1 : count + 1'b1;
endmodule
