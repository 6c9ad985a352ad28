// A ring of bytes from the line, sent on as beats. Stored bytes count once the head moves past them.
module leeboard_serial_input #(
    parameter integer BEAT_BYTES = 1
) (
    input  wire                    clk,
    input  wire                    clear,
    input  wire [            15:0] position,
    input  wire [             7:0] stored,
    input  wire                    store,
    input  wire                    move,
    output reg  [            15:0] head,
    output reg  [            15:0] tail,
    output wire [8*BEAT_BYTES-1:0] out_data,
    output wire                    out_valid,
    input  wire                    out_ready
);
  reg [7:0] ring[0:2047];
  reg [7:0] fetched, offered;
  reg fetching, valid;
  wire ready, unused_busy;
  // A byte every third cycle is ample, and leaves block RAM a register of its own.
  wire fetch = head[11:0] != tail[11:0] && !fetching && !valid;

  leeboard_width_converter #(.UNIT_BITS(8), .IN_UNITS(1), .OUT_UNITS(BEAT_BYTES)) beats (
      .clk(clk), .rst(clear), .in_data(offered), .in_valid(valid), .in_ready(ready),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(unused_busy));

  always @(posedge clk) begin
    if (store) ring[position[10:0]] <= stored;
    fetched <= ring[tail[10:0]];
    fetching <= fetch;
    if (fetching) {offered, tail} <= {fetched, tail + 1'b1};
    valid <= fetching || (valid && !ready);
    if (move) head <= position;
    if (clear) {head, tail, fetching, valid} <= 0;
  end
endmodule
