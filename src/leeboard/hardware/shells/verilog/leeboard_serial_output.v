// A ring of bytes for the line. They stay until the driver, having received them, moves the tail.
module leeboard_serial_output #(
    parameter integer BEAT_BYTES = 1
) (
    input  wire                    clk,
    input  wire                    clear,
    input  wire [            15:0] position,
    output reg  [             7:0] fetched,
    input  wire                    move,
    output reg  [            15:0] head,
    output reg  [            15:0] tail,
    input  wire [8*BEAT_BYTES-1:0] in_data,
    input  wire                    in_valid,
    output wire                    in_ready
);
  reg [7:0] ring[0:2047];
  reg [7:0] read;  // block RAM is slow, so a second register follows it
  reg ready;  // at most every second cycle, so that it can be a register
  wire [7:0] data;
  wire valid, unused_busy;
  wire push = valid && ready;

  leeboard_width_converter #(.UNIT_BITS(8), .IN_UNITS(BEAT_BYTES), .OUT_UNITS(1)) bytes (
      .clk(clk), .rst(clear), .in_data(in_data), .in_valid(in_valid), .in_ready(in_ready),
      .out_data(data), .out_valid(valid), .out_ready(ready), .busy(unused_busy));

  always @(posedge clk) begin
    if (push) ring[head[10:0]] <= data;
    read <= ring[position[10:0]];
    fetched <= read;
    ready <= !push && head[11:0] != {!tail[11], tail[10:0]};
    if (push) head <= head + 1'b1;
    if (move) tail <= position;
    if (clear) {head, tail, ready} <= 0;
  end
endmodule
