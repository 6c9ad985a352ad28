// Receives bytes with one start bit, one stop bit and no parity. One with no stop bit is dropped.
module leeboard_uart_receiver #(
    parameter integer CYCLES_PER_BIT = 25
) (
    input  wire       clk,
    input  wire       rst,
    input  wire       line,
    output reg  [7:0] data,
    output reg        valid
);
  localparam integer BITS = $clog2(CYCLES_PER_BIT);
  localparam integer WHOLE = CYCLES_PER_BIT - 1;
  localparam integer HALF = CYCLES_PER_BIT / 2 - 1;

  reg [2:0] samples;  // the first two cross into this clock
  reg [BITS-1:0] delay;
  reg [3:0] place;
  reg receiving;
  wire level = samples[1];

  always @(posedge clk) begin
    samples <= {samples[1:0], line};
    valid <= 1'b0;
    if (!receiving) begin
      receiving <= samples[2] && !level;
      delay <= HALF[BITS-1:0];
      place <= 0;
    end else if (delay != 0) delay <= delay - 1'b1;
    else begin
      delay <= WHOLE[BITS-1:0];
      place <= place + 1'b1;
      if (place == 0) receiving <= !level;
      else if (place == 9) {receiving, valid} <= {1'b0, level};
      else data <= {level, data[7:1]};
    end
    if (rst) {samples, receiving, valid} <= 5'b11100;
  end
endmodule
