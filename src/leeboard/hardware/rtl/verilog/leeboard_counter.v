// Counts steps modulo COUNT. `last` is high while the next step would wrap around.
module leeboard_counter #(
    parameter integer COUNT = 2
) (
    input  wire clk,
    input  wire rst,
    input  wire step,
    output wire last
);
  generate
    if (COUNT == 1) begin : constant
      wire unused = &{clk, rst, step};
      assign last = 1'b1;
    end else begin : counting
      // Counting down to -1 makes `last` a register's own bit, with no comparator.
      localparam integer BITS = $clog2(COUNT - 1) + 1;
      localparam integer START = COUNT - 2;
      reg [BITS-1:0] left;
      assign last = left[BITS-1];
      always @(posedge clk)
        if (rst) left <= START[BITS-1:0];
        else if (step) left <= last ? START[BITS-1:0] : left - 1'b1;
    end
  endgenerate
endmodule
