// Sends bytes with one start bit, one stop bit and no parity.
module leeboard_uart_sender #(
    parameter integer CYCLES_PER_BIT = 25
) (
    input  wire       clk,
    input  wire       rst,
    input  wire [7:0] data,
    input  wire       valid,
    output reg        ready,
    output wire       line
);
  localparam integer BITS = $clog2(CYCLES_PER_BIT);
  localparam integer WHOLE = CYCLES_PER_BIT - 1;

  reg [8:0] inverted;  // so that the line is idle from configuration on
  reg [BITS-1:0] delay;
  reg [3:0] place;

  assign line = !inverted[0];

  always @(posedge clk) begin
    if (ready) begin
      if (valid) {inverted, ready} <= {~data, 1'b1, 1'b0};
      delay <= WHOLE[BITS-1:0];
      place <= 0;
    end else if (delay != 0) delay <= delay - 1'b1;
    else begin
      inverted <= inverted >> 1;
      delay <= WHOLE[BITS-1:0];
      place <= place + 1'b1;
      ready <= place == 9;
    end
    if (rst) {inverted, ready} <= 10'b1;
  end
endmodule
